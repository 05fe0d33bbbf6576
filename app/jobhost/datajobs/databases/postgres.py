import selectors
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.types.string import TextLoader

from jobhost.datajobs.databases.session import CONNECT_TIMEOUT, Batch, Fate, Session
from jobhost.datajobs.runs import StepFailed

_PLAIN_TYPES = {"int2", "int4", "int8", "float4", "float8", "numeric", "bool", "bytea"}
_TIME_TYPES = {"date", "time", "timestamp", "timestamptz"}
_ROWS = (ExecStatus.SINGLE_TUPLE, ExecStatus.TUPLES_CHUNK, ExecStatus.TUPLES_OK)
_COPYING = (ExecStatus.COPY_IN, ExecStatus.COPY_OUT, ExecStatus.COPY_BOTH)
_COPY_ESCAPES = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"})
_FATES: dict[str, Fate] = {"in progress": "open", "committed": "committed", "aborted": "undone"}


class Postgres(Session):
    connect_args = {
        "connect_timeout": CONNECT_TIMEOUT,
        "client_encoding": "utf8",
        "keepalives_idle": 60,
        "fallback_application_name": "jobhost",
    }

    def prepare(self) -> None:
        self.driver.execute("SET DateStyle = ISO")
        with suppress(psycopg.Error):  # From version 14 on, this ends the statement of a worker that was killed.
            self.driver.execute("SET client_connection_check_interval = '2s'")
        self.driver.add_notice_handler(lambda notice: self._log.info("%s: %s", notice.severity, notice.message_primary))

    def results(self, sql: str, batch_size: int = 500, *, typed: bool = False) -> Iterator[Batch]:
        # Through libpq: psycopg either takes several statements or streams rows, but not both.
        link, loader = self.driver.pgconn, self._loader(typed)
        link.send_query(sql.encode())
        if psycopg.capabilities.has_stream_chunked():
            link.set_chunked_rows_mode(batch_size)
        else:
            link.set_single_row_mode()
        number, failure = 0, None
        columns: list[str] | None = None
        for result in self._replies():
            if result.status in _ROWS:
                loader.set_pgresult(result, set_loaders=columns is None)
                if columns is None:
                    number += 1
                    columns = [result.fname(position).decode() for position in range(result.nfields)]
                yield Batch(number, columns, loader.load_rows(0, result.ntuples, tuple))
                if result.status == ExecStatus.TUPLES_OK:
                    columns = None
            elif result.status in _COPYING:
                raise StepFailed("COPY with STDIN or STDOUT cannot run here: use an export, or an import job")
            elif result.status == ExecStatus.FATAL_ERROR:
                failure = failure or psycopg.errors.error_from_result(result)
        if failure:
            raise failure

    def cancel(self) -> None:
        self.driver.cancel_safe(timeout=CONNECT_TIMEOUT)

    def in_transaction(self) -> bool:
        return bool(self.driver.pgconn.transaction_status != TransactionStatus.IDLE)

    def begin(self, table: sa.Table, *, replacing: bool) -> None:
        self._transaction = int(self.execute("BEGIN; SELECT txid_current()"))
        if replacing:  # Or two loads at once would each miss the other's rows, and leave both. Readers go on.
            self.execute(f"LOCK {self.quote(table)} IN SHARE ROW EXCLUSIVE MODE")

    def fate(self, error: Exception | None) -> Fate:
        if error:
            self.execute("ROLLBACK")
        return _FATES.get(self.execute(f"SELECT txid_status({self._transaction})"), "unknown")

    def explain(self, error: Exception) -> str:
        return str(error).strip().replace("\n", " ")

    def _insert(self, table: sa.Table, names: Sequence[str], columns: Sequence[Sequence[str | None]]) -> None:
        lines = map("\t".join, zip(*map(_for_copy, columns), strict=True))
        with self._cursor.copy(f"COPY {self._into(table, names)} FROM STDIN") as copy:
            copy.write("\n".join([*lines, ""]))

    def _loader(self, typed: bool) -> Any:
        """JSON, arrays and the like stay in PostgreSQL's own spelling."""
        context = self.driver.cursor()
        for kind in context.adapters.types:
            context.adapters.register_loader(kind.array_oid, TextLoader)
            if kind.name not in _PLAIN_TYPES and not (typed and kind.name in _TIME_TYPES):
                context.adapters.register_loader(kind.oid, TextLoader)
        return Transformer(context)

    def _replies(self) -> Iterator[Any]:
        link = self.driver.pgconn
        with selectors.DefaultSelector() as selector:
            selector.register(link.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            while link.flush():
                selector.select()
                link.consume_input()
            selector.modify(link.socket, selectors.EVENT_READ)
            while True:
                while link.is_busy():
                    selector.select()
                    link.consume_input()
                if (result := link.get_result()) is None:
                    return
                yield result


def _for_copy(column: Sequence[str | None]) -> Sequence[str]:
    whole = "".join(filter(None, column))
    if "\\" in whole or "\t" in whole or "\n" in whole or "\r" in whole:
        column = [value and value.translate(_COPY_ESCAPES) for value in column]
    return [r"\N" if value is None else value for value in column]
