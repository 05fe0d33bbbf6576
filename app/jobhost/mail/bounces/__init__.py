"""Returned mail: reading a report, tying it to what we sent, and recording what it says."""
