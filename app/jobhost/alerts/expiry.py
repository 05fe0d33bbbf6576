"""How long alerts are kept."""

from datetime import timedelta

import sqlalchemy as sa

from jobhost.alerts.models import addressees, alerts, deliveries, snoozes
from jobhost.db import Database, now, one_of
from jobhost.host import Housekeeping
from jobhost.mail.models import messages, queue


def tidy(house: Housekeeping) -> None:
    _note_how_mails_ended(house.database)
    before = now() - timedelta(days=house.settings.alert_history_days)
    on_its_way = (
        sa.select(addressees.c.id)
        .select_from(addressees.outerjoin(deliveries).outerjoin(queue, queue.c.message == deliveries.c.message))
        .where(addressees.c.alert == alerts.c.id)
        .where(deliveries.c.id.is_(None) | (deliveries.c.state == "queued") | queue.c.id.is_not(None))
    )
    house.purge(alerts, (alerts.c.created_at < before) & ~on_its_way.exists())
    in_use = sa.exists().where(addressees.c.delivery == deliveries.c.id)
    house.purge(deliveries, (deliveries.c.created_at < before) & ~in_use)
    house.purge(snoozes, snoozes.c.until < now())


def _note_how_mails_ended(database: Database) -> None:
    """The outbox may purge a mail sooner than we purge its alert, which must not then look as if it was sent."""
    ended = sa.select(deliveries.c.id, messages.c.state).join(messages).where(messages.c.state != "queued")
    with database.read() as connection:
        rows = connection.execute(ended.where(messages.c.state != deliveries.c.state)).all()
    for state in {row.state for row in rows}:
        with database.write() as connection:
            ids = [row.id for row in rows if row.state == state]
            connection.execute(deliveries.update().where(one_of(deliveries.c.id)).values(state=state), {"ids": ids})
