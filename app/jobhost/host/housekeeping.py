"""The hourly chores that keep history bounded and quick to search. None of them holds a lock for long."""

import time
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from jobhost.db import Database, one_of
from jobhost.host.service import Service
from jobhost.settings import Settings


class Housekeeping(Service):
    interval = 3600

    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.settings = settings
        self.chores: list[Callable[[Housekeeping], object]] = []

    def work(self) -> None:
        for chore in reversed(self.chores):  # A feature tidies up before those that it builds on.
            chore(self)

    def purge(self, table: sa.Table, old: sa.ColumnElement[bool], batch: int = 500) -> None:
        """Delete the rows that match `old`."""

        def delete(connection: sa.Connection, ids: Sequence[int]) -> None:
            connection.execute(table.delete().where(one_of(table.c.id), old), {"ids": ids})

        self.in_batches(table.c.id, old, delete, batch)

    def in_batches(
        self,
        id_column: sa.ColumnElement[int],
        old: sa.ColumnElement[bool],
        remove: Callable[[sa.Connection, Sequence[int]], object],
        batch: int,
    ) -> None:
        """Call `remove` with the ids that match `old`, a batch for each transaction, until the host stops.

        The search blocks no writer, so `old` needs no index; but `remove` must check it again.
        """
        rest = search = sa.select(id_column).where(old).order_by(id_column).limit(batch)
        while not self.stopping.is_set():
            with self.database.read() as connection:
                ids = connection.scalars(rest).all()
            if not ids:
                return
            began = time.monotonic()
            with self.database.write() as connection:
                remove(connection, ids)
            rest = search.where(id_column > ids[-1])
            self.stopping.wait(time.monotonic() - began)  # Other writers get at least half of the time.
