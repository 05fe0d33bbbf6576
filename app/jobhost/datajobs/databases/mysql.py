"""MariaDB and MySQL, through PyMySQL."""

from typing import Any

import sqlalchemy as sa
from pymysql.constants import CLIENT, ER, SERVER_STATUS
from pymysql.cursors import SSCursor

from jobhost.datajobs.databases.session import CONNECT_TIMEOUT, Fate, Session
from jobhost.datajobs.runs import StepFailed


class _Cursor(SSCursor):
    def __del__(self) -> None:
        """PyMySQL's would read the rest of an abandoned result, from a connection that is closed."""


class MySql(Session):
    connect_args = {"connect_timeout": CONNECT_TIMEOUT, "client_flag": CLIENT.MULTI_STATEMENTS}

    def cancel(self) -> None:
        # Not KILL QUERY, after which SLEEP() merely returns, and a procedure can go on.
        with self.connection.engine.connect() as other:
            other.exec_driver_sql(f"KILL {self.driver.thread_id()}")

    def in_transaction(self) -> bool:
        self.execute("DO 0")  # For a reply that carries the status.
        return bool(self.driver.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)

    def begin(self, table: sa.Table, *, replacing: bool) -> None:
        options = sa.inspect(self.connection).get_table_options(table.name, table.schema)
        engine = options.get(f"{self.connection.dialect.name}_engine")
        self._cursor.execute("SELECT transactions FROM information_schema.engines WHERE engine = %s", [engine])
        if ("NO",) in self._cursor.fetchall():
            raise StepFailed(f"{table.fullname} is a {engine} table, which cannot undo a failed load; use InnoDB")
        self._rollbacks_before = self._rollbacks()
        # Outside strict mode, a value that does not fit is cut or zeroed with only a warning.
        self.execute("SET sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES'); BEGIN; SAVEPOINT jobhost_load")

    def fate(self, error: Exception | None) -> Fate:
        try:
            self.execute("RELEASE SAVEPOINT jobhost_load")
        except self.errors:
            # The savepoint went with the transaction. If nothing rolled that back, it was committed.
            rolled_back = self._rollbacks() != self._rollbacks_before
            by_the_server = error and error.args[0] in (ER.LOCK_DEADLOCK, ER.LOCK_WAIT_TIMEOUT)
            return "unknown" if rolled_back or by_the_server else "committed"
        return "open"

    def explain(self, error: Exception) -> str:
        return f"{error.args[1]} (error {error.args[0]})" if len(error.args) == 2 else str(error)

    def _rollbacks(self) -> Any:
        self._cursor.execute("SHOW SESSION STATUS LIKE 'Com_rollback'")
        return self._cursor.fetchall()

    def _new_cursor(self) -> Any:
        return self.driver.cursor(_Cursor)
