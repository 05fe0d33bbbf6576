"""The state of the installation in numbers. The overview and the metrics show the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from jobhost.alerts import evidence as alert_evidence
from jobhost.cache.models import parked_messages
from jobhost.checks.models import checks
from jobhost.db import now
from jobhost.errors import models as errors
from jobhost.host.models import leases, processes
from jobhost.jobs.models import jobs, runs
from jobhost.jobs.runs import queue as run_queue
from jobhost.mail import states as mail_states
from jobhost.mail.models import PRIORITIES, queue


@dataclass(frozen=True)
class Readings:
    processes: int
    failing_services: Sequence[str]
    mail_queued: int
    mail_due_since: datetime | None
    mail_paused: bool
    relay_down: bool
    runs_queued: int
    runs_running: int
    overdue_jobs: int
    checks: Sequence[Any]
    """The `name`, `state`, `state_since` and `reason` of each that is not paused."""
    open_error_groups: int
    failed_alerts: int
    parked_errors: int
    parked_messages: int


def take(connection: sa.Connection) -> Readings:
    def count(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
        return connection.execute(sa.select(sa.func.count()).select_from(table).where(*conditions)).scalar_one()

    outbox = mail_states.status(connection)
    failing = sa.select(leases.c.service).where(leases.c.failing, leases.c.claimed_by.is_not(None)).distinct()
    watched = sa.select(*checks.c["name", "state", "state_since", "reason"]).where(~checks.c.paused)
    return Readings(
        processes=count(processes),
        failing_services=connection.scalars(failing.order_by(leases.c.service)).all(),
        mail_queued=count(queue),
        mail_due_since=_mail_due_since(connection),
        mail_paused=outbox.paused,
        relay_down=bool(outbox.fault),
        runs_queued=count(runs, runs.c.state == "queued"),
        runs_running=len(run_queue.running(connection)),
        overdue_jobs=count(jobs, jobs.c.overdue),
        checks=connection.execute(watched.order_by(checks.c.name)).all(),
        open_error_groups=count(errors.groups, errors.groups.c.state == "open"),
        failed_alerts=alert_evidence.count_failed(connection),
        parked_errors=count(errors.parked),
        parked_messages=count(parked_messages),
    )


def _mail_due_since(connection: sa.Connection) -> datetime | None:
    first = sa.select(sa.func.min(queue.c.due_at)).where(queue.c.due_at <= now())
    times = (connection.scalar(first.where(queue.c.priority == each)) for each in range(len(PRIORITIES)))
    return min(filter(None, times), default=None)
