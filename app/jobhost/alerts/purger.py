"""Keeps the history of alerts, errors and checks bounded."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from jobhost.alerts.models import addressees, alerts, deliveries, snoozes
from jobhost.db import now, one_of
from jobhost.db.purge import purge
from jobhost.host import Host, Service
from jobhost.mail.models import messages, queue
from jobhost.settings import Settings

NAME = "Monitoring history purge"


class Expired(NamedTuple):
    table: sa.Table
    rows: sa.ColumnElement[bool]
    at_once: int = 500


class Purger(Service):
    name = NAME
    interval = 3600

    def __init__(self, host: Host) -> None:
        self._host = host
        self.rules: list[Callable[[Settings], Iterator[Expired]]] = [_expired]

    def work(self) -> None:
        self._note_how_mails_ended()
        for rule in self.rules:
            for table, rows, at_once in rule(self._host.settings):
                purge(self._host.database, table, rows, self.stopping, at_once)

    def _note_how_mails_ended(self) -> None:
        """The outbox may purge a mail sooner than we purge its alert, which must not then look as if it was sent."""
        ended = sa.select(deliveries.c.id, messages.c.state).join(messages)
        with self._host.database.read() as connection:
            rows = connection.execute(
                ended.where(messages.c.state != "queued", messages.c.state != deliveries.c.state)
            ).all()
        for state in {row.state for row in rows}:
            with self._host.database.write() as connection:
                ids = [row.id for row in rows if row.state == state]
                connection.execute(deliveries.update().where(one_of(deliveries.c.id)).values(state=state), {"ids": ids})


def purger_of(host: Host) -> Purger:
    purger = host.services[NAME]
    assert isinstance(purger, Purger)
    return purger


def _expired(settings: Settings) -> Iterator[Expired]:
    before = now() - timedelta(days=settings.alert_history_days)
    on_its_way = (
        sa.select(addressees.c.id)
        .select_from(addressees.outerjoin(deliveries).outerjoin(queue, queue.c.message == deliveries.c.message))
        .where(addressees.c.alert == alerts.c.id)
        .where(deliveries.c.id.is_(None) | (deliveries.c.state == "queued") | queue.c.id.is_not(None))
    )
    yield Expired(alerts, (alerts.c.created_at < before) & ~on_its_way.exists())
    in_use = sa.exists().where(addressees.c.delivery == deliveries.c.id)
    yield Expired(deliveries, (deliveries.c.created_at < before) & ~in_use)
    yield Expired(snoozes, snoozes.c.until < now())
