"""Purging finished mail: its content first, and later its record. Queued mail is never touched."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from jobhost.db import now, one_of
from jobhost.db.purge import in_batches, purge
from jobhost.host import Host, Service
from jobhost.mail import states
from jobhost.mail.bodies import PART_SIZE
from jobhost.mail.models import bodies, findings, idempotency_keys, messages, outages, queue, reports

BATCH = 200
BATCH_OF_LARGE_MAIL = 2
KEEP_KEYS_AT_LEAST = timedelta(days=1)


class Purger(Service):
    name = "Mail purge"
    interval = 3600

    def __init__(self, host: Host) -> None:
        self._database = host.database
        self._body_days = host.settings.mail_body_days
        self._history_days = host.settings.mail_history_days

    def work(self) -> None:
        if ages := [days for days in (self._body_days, self._history_days) if days]:
            self._purge_bodies(now() - timedelta(days=min(ages)))
        if self._history_days:
            self._purge_records(now() - timedelta(days=self._history_days))

    def _purge_bodies(self, before: datetime) -> None:
        has_body = sa.and_(bodies.c.message == messages.c.id, bodies.c.part == 0, messages.c.finished_at < before)
        remove = partial(_delete_bodies, before)
        for these, batch in ((messages.c.size <= PART_SIZE, BATCH), (messages.c.size > PART_SIZE, BATCH_OF_LARGE_MAIL)):
            in_batches(self._database, bodies.c.message, has_body & these, remove, self.stopping, batch)
        old = sa.and_(reports.c.source.is_not(None), reports.c.received_at < before)
        in_batches(self._database, reports.c.id, old, _delete_sources, self.stopping, BATCH)

    def _purge_records(self, before: datetime) -> None:
        database, stopping = self._database, self.stopping
        old = sa.and_(messages.c.created_at < before, messages.c.finished_at < before)
        in_batches(self._database, messages.c.id, old, partial(_delete_messages, before), self.stopping, BATCH)
        is_evidence = sa.exists().where(findings.c.report == reports.c.id, findings.c.message.is_not(None))
        purge(database, reports, sa.and_(reports.c.received_at < before, ~is_evidence), stopping, BATCH)
        purge(
            database,
            idempotency_keys,
            idempotency_keys.c.created_at < min(before, now() - KEEP_KEYS_AT_LEAST),
            stopping,
        )
        with database.read() as connection:  # The expiry of waiting mail is worked out from the outages.
            waiting_since = connection.scalar(sa.select(sa.func.min(queue.c.waiting_since)))
        purge(database, outages, outages.c.until < min(before, waiting_since or before), stopping)


def _still_old(before: datetime) -> sa.ColumnElement[bool]:
    """A message may have been queued again since it was found."""
    return sa.and_(one_of(messages.c.id), messages.c.finished_at < before)


def _delete_bodies(before: datetime, connection: sa.Connection, ids: Sequence[int]) -> int:
    states.lock(connection)
    theirs = bodies.c.message.in_(sa.select(messages.c.id).where(_still_old(before)))
    return connection.execute(bodies.delete().where(theirs), {"ids": ids}).rowcount


def _delete_sources(connection: sa.Connection, ids: Sequence[int]) -> int:
    return connection.execute(reports.update().where(one_of(reports.c.id)).values(source=None), {"ids": ids}).rowcount


def _delete_messages(before: datetime, connection: sa.Connection, ids: Sequence[int]) -> int:
    states.lock(connection)
    gone = Counter(
        connection.scalars(messages.delete().where(_still_old(before)).returning(messages.c.state), {"ids": ids})
    )
    states.count(connection, {state: -count for state, count in gone.items()})
    return gone.total()
