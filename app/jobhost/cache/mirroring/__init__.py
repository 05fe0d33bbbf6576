"""Keeping a copy of a table in Redis and in the memory of each process."""
