"""One connection to the user's database, used through its driver so that SQL arrives exactly as written."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import sqlalchemy as sa

from jobhost.datajobs.runs import StepFailed

CONNECT_TIMEOUT = 15

Row = Sequence[Any]
Fate = Literal["open", "committed", "undone", "unknown"]


class Batch(NamedTuple):
    """Some rows of a result set. Each set gives at least one batch, which may be empty."""

    result_set: int
    columns: list[str]
    rows: Sequence[Row]


class Session(ABC):
    """What any DB-API driver can do. The connection is in autocommit, until `begin`."""

    connect_args: ClassVar[dict[str, Any]] = {}
    savepoint: ClassVar[tuple[str, str, str | None]] = ("SAVEPOINT", "ROLLBACK TO SAVEPOINT", "RELEASE SAVEPOINT")

    def __init__(self, connection: sa.Connection, log: logging.Logger) -> None:
        self.connection = connection
        self.driver: Any = connection.connection.driver_connection
        self.errors: type[Exception] = connection.dialect.loaded_dbapi.Error
        self._log = log
        self._cursor = self._new_cursor()
        self.prepare()

    def prepare(self) -> None:  # noqa: B027
        pass

    def results(self, sql: str, batch_size: int = 500, *, typed: bool = False) -> Iterator[Batch]:
        """Run `sql` to its very end, where an error may wait. Unless `typed`, dates may come as ISO text."""
        number = 0
        for cursor in self._result_sets(sql):
            if cursor.description:
                number += 1
                columns = [column[0] for column in cursor.description]
                yield Batch(number, columns, [])
                while rows := cursor.fetchmany(batch_size):
                    yield Batch(number, columns, rows)

    def execute(self, sql: str) -> Any:
        """Run `sql`, and return the first value of its last row."""
        value = None
        for batch in self.results(sql):
            value = batch.rows[-1][0] if batch.rows else value
        return value

    def is_connected(self) -> bool:
        try:
            self.execute("SELECT 1")
        except self.errors:
            return False
        return True

    def close(self) -> None:
        if not self.connection.closed:
            self.connection.invalidate()  # A rollback would first read the rest of an abandoned result.
            self.connection.close()

    @abstractmethod
    def cancel(self) -> None:
        """End the running statement on the server. Called from another thread."""

    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def begin(self, table: sa.Table, *, replacing: bool) -> None:
        """Begin the transaction that loads `table`."""

    @abstractmethod
    def fate(self, error: Exception | None) -> Fate:
        """What the user's SQL, which raised `error`, has done to the transaction of `begin`."""

    def insert(self, table: sa.Table, names: Sequence[str], columns: Sequence[Sequence[str | None]]) -> None:
        """Add all of the rows, or none."""
        save, undo, release = self.savepoint
        self.execute(f"{save} jobhost_batch")
        try:
            self._insert(table, names, columns)
        except self.errors as error:
            try:
                self.execute(f"{undo} jobhost_batch")
            except self.errors:  # The error has ended the whole transaction.
                raise StepFailed(self.explain(error)) from None
            raise
        if release:
            self.execute(f"{release} jobhost_batch")

    def quote(self, name: sa.Table | str) -> str:
        # SQLAlchemy doubles each % for drivers that take parameters with it.
        preparer = self.connection.dialect.identifier_preparer
        quoted = preparer.format_table(name) if isinstance(name, sa.Table) else preparer.quote_identifier(name)
        return quoted.replace("%%", "%") if "format" in self.connection.dialect.paramstyle else quoted

    def explain(self, error: Exception) -> str:
        return str(error)

    def _new_cursor(self) -> Any:
        return self.driver.cursor()

    def _result_sets(self, sql: str) -> Iterator[Any]:
        self._cursor.execute(sql)
        yield self._cursor
        while self._cursor.nextset():
            yield self._cursor

    def _insert(self, table: sa.Table, names: Sequence[str], columns: Sequence[Sequence[str | None]]) -> None:
        into, mark = self._into(table, names), "?"
        if "format" in self.connection.dialect.paramstyle:
            into, mark = into.replace("%", "%%"), "%s"
        statement = f"INSERT INTO {into} VALUES ({', '.join([mark] * len(names))})"  # noqa: S608
        self._cursor.executemany(statement, list(zip(*columns, strict=True)))

    def _into(self, table: sa.Table, names: Sequence[str]) -> str:
        return f"{self.quote(table)} ({', '.join(map(self.quote, names))})"
