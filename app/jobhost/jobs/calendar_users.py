"""The jobs that name a calendar, and their plans after it has changed."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from jobhost.jobs import store
from jobhost.jobs.catalog import Catalog
from jobhost.jobs.job import Job
from jobhost.jobs.models import jobs, runs
from jobhost.jobs.planning import Cursor


def find(catalog: Catalog, connection: sa.Connection, calendar: str) -> list[tuple[Any, Job]]:
    """Each job's row and definition."""
    rows = connection.execute(jobs.select().where(~jobs.c.retired).order_by(jobs.c.name))
    read = ((row, catalog.read(row.definition)) for row in rows)
    return [
        (row, job) for row, job in read if isinstance(job, Job) and (job.calendar or "").lower() == calendar.lower()
    ]


def replan(catalog: Catalog, calendar: str, now: int) -> None:
    """A day is judged when its slots come, but a day off is skipped whole. If it is now worked, its rest is due."""
    is_working_day = catalog.find_calendar(calendar)
    with store.changing(catalog) as connection:
        for row, job in find(catalog, connection, calendar):
            if not (row.next_slot and row.plan == job.plan and job.schedule and job.schedule.working_days_only):
                continue
            rest = next(Cursor.of(row).timetable(job).stretches(now + 1), None)
            if rest and rest[0] < row.next_slot and is_working_day(rest.day):
                connection.execute(jobs.update().where(jobs.c.id == row.id).values(next_slot=rest[0]))
                _take_back(connection, row.name, rest[0], len(rest))


def _take_back(connection: sa.Connection, job: str, first: int, count: int) -> None:
    """The record of the day off no longer accounts for the `count` slots from `first` on."""
    before = sa.and_(runs.c.job == job, runs.c.slots > 0, runs.c.scheduled_for < datetime.fromtimestamp(first, UTC))
    last = connection.scalar(sa.select(runs.c.id).where(before).order_by(runs.c.scheduled_for.desc()).limit(1))
    connection.execute(runs.update().where(runs.c.id == last, runs.c.slots > count).values(slots=runs.c.slots - count))
