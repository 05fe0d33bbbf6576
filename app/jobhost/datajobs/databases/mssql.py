"""SQL Server, through pymssql or pyodbc."""

import sqlalchemy as sa

from jobhost.datajobs.databases.session import Fate, Session


class SqlServer(Session):
    savepoint = ("SAVE TRANSACTION", "ROLLBACK TRANSACTION", None)

    def cancel(self) -> None:
        (self._cursor if self.connection.dialect.driver == "pyodbc" else self.driver._conn).cancel()

    def in_transaction(self) -> bool:
        return bool(self.execute("SELECT @@TRANCOUNT"))

    def begin(self, table: sa.Table, *, replacing: bool) -> None:
        self.execute("SET DATEFORMAT ymd; BEGIN TRANSACTION")
        self._transaction = self.execute("SELECT CURRENT_TRANSACTION_ID()")

    def fate(self, error: Exception | None) -> Fate:
        same = self.execute("SELECT CURRENT_TRANSACTION_ID()") == self._transaction
        # With another count, our COMMIT would only close a transaction that the user's SQL left open.
        return "open" if same and (error or self.execute("SELECT @@TRANCOUNT") == 1) else "unknown"
