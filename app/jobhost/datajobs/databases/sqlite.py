import re
import sqlite3
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from jobhost.datajobs.databases.session import Fate, Session


class Sqlite(Session):
    connect_args = {"timeout": 30}

    def prepare(self) -> None:
        self._ends: list[str | None] = []

    def close(self) -> None:
        if not self.connection.closed:
            self._cursor.close()  # An unfinished statement would keep its lock beyond the connection's end.
        super().close()

    def cancel(self) -> None:
        self.driver.interrupt()

    def in_transaction(self) -> bool:
        return bool(self.driver.in_transaction)

    def begin(self, table: sa.Table, *, replacing: bool) -> None:
        self.execute("BEGIN IMMEDIATE")
        self.driver.set_authorizer(self._watch)

    def fate(self, error: Exception | None) -> Fate:
        if self._ends:
            return "committed" if self._ends[0] == "COMMIT" else "undone"
        return "open" if self.in_transaction() else "undone"

    def _watch(self, action: int, detail: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_TRANSACTION and detail != "BEGIN":
            self._ends.append(detail)
        return sqlite3.SQLITE_OK

    def _result_sets(self, sql: str) -> Iterator[Any]:
        """The driver takes one statement at a time. SQLite itself says where each ends."""
        start = 0
        for semicolon in re.finditer(";", sql):
            if sqlite3.complete_statement(statement := sql[start : semicolon.end()]):
                yield self._cursor.execute(statement)
                start = semicolon.end()
        yield self._cursor.execute(sql[start:])
