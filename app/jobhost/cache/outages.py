"""Telling a server that is down from work that is wrong. Waiting cures only the first."""

import sqlite3

import redis.exceptions
from sqlalchemy import exc

from jobhost.problems import Unavailable

_REDIS = (
    redis.exceptions.ConnectionError,
    redis.exceptions.TimeoutError,
    redis.exceptions.ReadOnlyError,
    redis.exceptions.OutOfMemoryError,
    redis.exceptions.MasterDownError,
)
# The drivers call a missing table or column an OperationalError too, so the class alone does not tell.
_SQLITE = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}
# Connection, deadlock, resources, shutdown, I/O, lock time-out, read-only standby.
_POSTGRES = ("08", "40", "53", "57P", "58", "55P03", "25006")
# Disk full, too many connections, shutdown, table full, lock time-out, deadlock, read-only.
_MYSQL = {1021, 1040, 1053, 1114, 1205, 1213, 1290, 1836}


def as_outage(error: BaseException) -> Unavailable | None:
    """The outage behind `error`, if there is one, even when a handler has wrapped it in an error of its own."""
    if isinstance(error, Unavailable):
        return error
    if isinstance(error, _REDIS) or (isinstance(error, redis.ResponseError) and str(error).startswith("MISCONF")):
        return Unavailable(f"Redis is unavailable: {error}")
    if isinstance(error, exc.TimeoutError):
        return Unavailable("The database is unavailable: all connections to it are busy.")
    if isinstance(error, exc.DBAPIError) and _database_is_down(error):
        return Unavailable(f"The database is unavailable: {first_line(error)}")
    return as_outage(error.__cause__) if error.__cause__ and error.__cause__ is not error else None


def first_line(error: BaseException) -> str:
    """The driver's own words, without the statement and its values."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def mysql_code(error: exc.DBAPIError) -> int | None:
    code = next(iter(getattr(error.orig, "args", ())), None)
    return code if isinstance(code, int) else None


def _database_is_down(error: exc.DBAPIError) -> bool:
    could_not_connect = error.statement is None and isinstance(error, exc.OperationalError | exc.InterfaceError)
    return (
        could_not_connect
        or error.connection_invalidated
        or getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in _SQLITE
        or (getattr(error.orig, "sqlstate", None) or "").startswith(_POSTGRES)
        or mysql_code(error) in _MYSQL
    )
