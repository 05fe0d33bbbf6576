"""Schedules, the fluent builder, and runs."""

import click

from jobhost.jobs import apply
from jobhost.jobs.catalog import Catalog, catalog_of, current_catalog
from jobhost.jobs.feature import Jobs
from jobhost.jobs.job import Job
from jobhost.jobs.runs.run import Interrupted, Run
from jobhost.jobs.signals import EndedRun, OverdueRun, run_ended, run_overdue

COMMANDS: list[click.Command] = [apply.apply]

__all__ = [
    "COMMANDS",
    "Catalog",
    "EndedRun",
    "Interrupted",
    "Job",
    "Jobs",
    "OverdueRun",
    "Run",
    "catalog_of",
    "current_catalog",
    "run_ended",
    "run_overdue",
]
