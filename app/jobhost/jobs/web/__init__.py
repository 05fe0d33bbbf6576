"""The API and pages of jobs and runs."""
