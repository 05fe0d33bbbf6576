"""Who owns a row of work. Mail, runs, alerts and leases all use this one mechanism.

A claim is reserved, then begun, then ended. Each step checks that the row still names the caller's
process, so one that was declared dead cannot overwrite its own recovery.
"""

import zlib
from collections.abc import Callable, Collection, Sequence
from typing import Any

import sqlalchemy as sa

from jobhost.db import Prepared, UtcTime, now, one_of

Abandoned = Callable[[sa.Connection, Sequence[Any]], None]

_advisory_lock = Prepared(sa.select(sa.func.pg_advisory_xact_lock(sa.bindparam("key", type_=sa.BigInteger))))


def take_turn(connection: sa.Connection, name: str) -> None:
    """Wait until no other write transaction has taken a turn at `name`, as for a limit that spans processes."""
    if connection.dialect.name != "sqlite":  # There, all writers take turns.
        _advisory_lock.run(connection, key=zlib.crc32(f"jobhost {name}".encode()))


def claim_columns(table_name: str) -> list[sa.schema.SchemaItem]:
    claimed = sa.text("claimed_by IS NOT NULL")
    return [
        # The foreign key is a fence too: a process whose row is gone can claim nothing.
        sa.Column("claimed_by", sa.Text, sa.ForeignKey("jobhost_processes.id")),
        sa.Column("began_at", UtcTime),
        sa.Index(f"{table_name}_claimed_ix", "claimed_by", sqlite_where=claimed, postgresql_where=claimed),
    ]


class Claims:
    """The claims on a table that has an integer `id` and the `claim_columns`.

    `on_abandoned` gets the rows that a process began and never ended, and records what became of them.
    """

    def __init__(self, table: sa.Table, on_abandoned: Abandoned | None = None) -> None:
        self._table = table
        self._on_abandoned = on_abandoned
        self._mine = table.c.claimed_by == sa.bindparam("owner")
        these = sa.and_(one_of(table.c.id), self._mine)
        self._update = Prepared(table.update().where(these).returning(table.c.id))
        self._delete = Prepared(table.delete().where(these).returning(table.c.id))

    def reservation(self, candidates: sa.Select[Any]) -> sa.Update:
        """The statement that gives `owner` the free rows among `candidates`, a query for ids."""
        table = self._table
        free = candidates.where(table.c.claimed_by.is_(None)).with_for_update(skip_locked=True, of=table)
        # Materialised, or PostgreSQL may run the query again for each row and pass its LIMIT.
        chosen = free.cte("chosen").prefix_with("MATERIALIZED", dialect="postgresql")
        return table.update().where(table.c.id.in_(sa.select(chosen))).values(claimed_by=sa.bindparam("owner"))

    def update(self, connection: sa.Connection, owner: str, ids: Collection[int], /, **values: Any) -> set[int]:
        """Set `values` on those of the rows that `owner` still holds, and return their ids."""
        return {row.id for row in self._update.run(connection, owner=owner, ids=ids, **values)} if ids else set()

    def begin(self, connection: sa.Connection, owner: str, ids: Collection[int], /, **values: Any) -> set[int]:
        return self.update(connection, owner, ids, began_at=now(), **values)

    def release(self, connection: sa.Connection, owner: str, ids: Collection[int], /, **values: Any) -> set[int]:
        """End the claims and keep the rows."""
        return self.update(connection, owner, ids, claimed_by=None, began_at=None, **values)

    def delete(self, connection: sa.Connection, owner: str, ids: Collection[int]) -> set[int]:
        """End the claims along with the rows."""
        return {row.id for row in self._delete.run(connection, owner=owner, ids=ids)} if ids else set()

    def recover(self, connection: sa.Connection, owner: str) -> None:
        """End every claim of a process that has stopped or died. What it never began is simply free again."""
        held = connection.execute(self._table.select().where(self._mine).with_for_update(), {"owner": owner}).all()
        self.release(connection, owner, [row.id for row in held])
        if self._on_abandoned and (begun := [row for row in held if row.began_at]):
            self._on_abandoned(connection, begun)
