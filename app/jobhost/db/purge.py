"""Deleting old rows without holding a lock for long."""

import threading
import time

import sqlalchemy as sa

from jobhost.db.columns import one_of
from jobhost.db.database import Database


def purge(
    database: Database, table: sa.Table, old: sa.ColumnElement[bool], stopping: threading.Event, batch: int = 500
) -> int:
    """Delete the rows that match `old`, until none is left or `stopping` is set, and return their number.

    The table needs an integer `id`. The search blocks no writer, so `old` needs no index.
    """
    search = sa.select(table.c.id).where(old).order_by(table.c.id).limit(batch)
    deleted, rest = 0, search
    while not stopping.is_set():
        with database.read() as connection:
            ids = connection.scalars(rest).all()
        if not ids:
            break
        began = time.monotonic()
        with database.write() as connection:
            deleted += connection.execute(table.delete().where(one_of(table.c.id), old), {"ids": ids}).rowcount
        rest = search.where(table.c.id > ids[-1])
        stopping.wait(time.monotonic() - began)  # Other writers get at least half of the time.
    return deleted
