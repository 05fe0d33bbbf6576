"""Deleting old rows without holding a lock for long."""

import threading
import time
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from jobhost.db.columns import one_of
from jobhost.db.database import Database


def purge(
    database: Database, table: sa.Table, old: sa.ColumnElement[bool], stopping: threading.Event, batch: int = 500
) -> int:
    """Delete the rows that match `old`, until none is left or `stopping` is set, and return their number."""

    def delete(connection: sa.Connection, ids: Sequence[int]) -> int:
        return connection.execute(table.delete().where(one_of(table.c.id), old), {"ids": ids}).rowcount

    return in_batches(database, table.c.id, old, delete, stopping, batch)


def in_batches(
    database: Database,
    id_column: sa.ColumnElement[int],
    old: sa.ColumnElement[bool],
    remove: Callable[[sa.Connection, Sequence[int]], int],
    stopping: threading.Event,
    batch: int = 500,
) -> int:
    """Call `remove` with the ids that match `old`, a batch for each transaction, and add up what it returns.

    The search blocks no writer, so `old` needs no index; but `remove` must check it again.
    """
    search = sa.select(id_column).where(old).order_by(id_column).limit(batch)
    removed, rest = 0, search
    while not stopping.is_set():
        with database.read() as connection:
            ids = connection.scalars(rest).all()
        if not ids:
            break
        began = time.monotonic()
        with database.write() as connection:
            removed += remove(connection, ids)
        rest = search.where(id_column > ids[-1])
        stopping.wait(time.monotonic() - began)  # Other writers get at least half of the time.
    return removed
