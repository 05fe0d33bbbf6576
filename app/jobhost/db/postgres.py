"""PostgreSQL: many machines, so everything goes through the server."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from jobhost.db.backend import PATIENCE, Backend
from jobhost.db.prepared import Prepared
from jobhost.problems import Misconfigured

CHANNEL = "jobhost"
MIGRATION_LOCK = int.from_bytes(b"jobhost")
POOL_SIZE = 8

# Without these, a server that vanishes from the network hangs its clients for many minutes.
_NETWORK_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": PATIENCE,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": PATIENCE * 1000,
}
_notify = Prepared(sa.select(sa.func.pg_notify(CHANNEL, sa.bindparam("topic", type_=sa.Text))))


class Postgres(Backend):
    label = "PostgreSQL"
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"

    def __init__(self, url: sa.URL, connect_args: Mapping[str, Any]) -> None:
        defaults = {name: value for name, value in _NETWORK_TIMEOUTS.items() if name not in url.query}
        url, connect_args = url.set(drivername="postgresql+psycopg"), {**defaults, **connect_args}
        self.engine = _create_engine(url, connect_args, POOL_SIZE)
        # Heartbeats and LISTEN have a connection each, so that a busy pool cannot make a process look dead.
        self.lifeline = _create_engine(url, connect_args, 2)

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(self.begin_write)
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            yield connection

    def wake_before_commit(self, connection: sa.Connection, topics: Collection[str]) -> None:
        _notify.run_many(connection, [{"topic": topic} for topic in topics])

    @contextmanager
    def listening(self, process_id: str) -> Iterator[Iterator[set[str]]]:
        with self.lifeline.connect() as connection:
            connection.exec_driver_sql(f"LISTEN {CHANNEL}")
            driver: Any = connection.connection.driver_connection
            try:
                yield iter(lambda: {each.payload for each in driver.notifies(timeout=1, stop_after=1)}, None)
            finally:
                connection.invalidate()

    def after_fork(self) -> None:
        super().after_fork()
        self.lifeline.dispose(close=False)

    def close(self) -> None:
        super().close()
        self.lifeline.dispose()


def _create_engine(url: sa.URL, connect_args: Mapping[str, Any], size: int) -> sa.Engine:
    try:
        engine = sa.create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            connect_args=dict(connect_args),
            pool_size=size,
            max_overflow=0,
            pool_timeout=PATIENCE,
            pool_use_lifo=True,
            hide_parameters=True,
        )
    except ImportError:
        raise Misconfigured("PostgreSQL needs its driver: install Jobhost with the `postgres` extra.") from None
    sa.event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: Any, _record: Any) -> None:
    connection.execute(
        f"SET lock_timeout = '{PATIENCE}s';"
        f"SET idle_in_transaction_session_timeout = '{PATIENCE}s';"  # Or a frozen process blocks its own recovery.
        "SET jit = off"  # Compiling would take longer than any of our queries.
    )
