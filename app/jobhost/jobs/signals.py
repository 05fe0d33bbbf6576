"""News of runs. A receiver is called as `(host, connection=, run=)`, inside the transaction that records it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from blinker import Signal

from jobhost.db.database import outages_as_unavailable
from jobhost.host import Host
from jobhost.host.threads import log_failure
from jobhost.jobs.models import State
from jobhost.problems import Unavailable

run_ended = Signal("A run that began has ended for good: no retry follows. `run` is an EndedRun.")
run_overdue = Signal("A job has fallen behind. Sent once, until it has caught up. `run` is an OverdueRun.")


class EndedRun(NamedTuple):
    id: int
    job: str
    project: str | None
    state: State
    """Succeeded, failed, interrupted or cancelled."""
    scheduled_for: datetime
    timed_out: bool = False
    error: str | None = None


class OverdueRun(NamedTuple):
    id: int
    job: str
    project: str | None
    state: str
    """Queued for too long, or running for so long that slots are skipped."""
    since: datetime


def announce(signal: Signal, host: Host, connection: sa.Connection, events: Sequence[EndedRun | OverdueRun]) -> None:
    """A fault in a receiver undoes its own writes, and does not keep a run from being recorded."""
    for receiver in signal.receivers_for(host) if events else ():
        connection.exec_driver_sql("SAVEPOINT news")
        try:
            with outages_as_unavailable():
                for event in events:
                    receiver(host, connection=connection, run=event)
        except Unavailable:
            raise
        except Exception as error:
            log_failure("A receiver of a run's signal", error)
            connection.exec_driver_sql("ROLLBACK TO news")
        connection.exec_driver_sql("RELEASE news")
