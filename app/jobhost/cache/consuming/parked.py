"""Parked messages. A replay is only asked for here; the queue's consumer does it, between two messages."""

import traceback
from typing import Any

import sqlalchemy as sa

from jobhost.cache.models import parked_messages as parked
from jobhost.db import Database, now, storable, wake
from jobhost.host.runner import LONGEST_ERROR
from jobhost.problems import NotFound, Problem
from jobhost.web import PageQuery, fetch_page

REPLAY_TOPIC = "replay"
LONGEST_REASON = 500

_summary = sa.select(*(each for each in parked.c if each.name not in ("body", "error")))


class Unreadable(Problem):
    """A message that no further attempt could handle."""


class ParkedQuery(PageQuery):
    queue: str | None = None


def park(database: Database, queue: str, body: bytes, error: BaseException, attempts: int) -> None:
    message = {"queue": queue, "body": body, "attempts": attempts, "unreadable": isinstance(error, Unreadable)}
    with database.write() as connection:
        connection.execute(parked.insert().values(parked_at=now(), **message, **_failure(error)))


def page(database: Database, query: ParkedQuery) -> tuple[Any, str | None]:
    with database.read() as connection:
        return fetch_page(connection, _summary.where(_in_queue(query.queue)), parked.c.id, query)


def counts(connection: sa.Connection) -> dict[str, int]:
    rows = connection.execute(sa.select(parked.c.queue, sa.func.count()).group_by(parked.c.queue))
    return {queue: count for queue, count in rows}  # noqa: C416


def find(database: Database, message_id: int) -> Any:
    with database.read() as connection:
        if message := connection.execute(parked.select().where(parked.c.id == message_id)).first():
            return message
    raise NotFound("There is no such parked message. It may have been replayed or discarded.")


def ask_for_replay(database: Database, queue: str, message_id: int | None = None) -> int:
    """Of one message, or of all of the queue's. Return how many."""
    with database.write() as connection:
        wake(connection, REPLAY_TOPIC)
        return connection.execute(parked.update().where(_chosen(queue, message_id)).values(replaying=True)).rowcount


def discard(database: Database, queue: str, message_id: int | None = None) -> int:
    with database.write() as connection:
        return connection.execute(parked.delete().where(_chosen(queue, message_id))).rowcount


def next_replay(database: Database, queue: str) -> Any:
    asked = parked.select().where(parked.c.queue == queue, parked.c.replaying == sa.true())
    with database.read() as connection:
        return connection.execute(asked.order_by(parked.c.id).limit(1)).first()


def replay_failed(database: Database, message_id: int, error: BaseException) -> None:
    this = parked.update().where(parked.c.id == message_id)
    with database.write() as connection:
        connection.execute(this.values(attempts=parked.c.attempts + 1, **_failure(error)))


def _in_queue(queue: str | None) -> sa.ColumnElement[bool]:
    return sa.true() if queue is None else parked.c.queue == storable(queue)


def _chosen(queue: str, message_id: int | None) -> sa.ColumnElement[bool]:
    return sa.and_(_in_queue(queue), sa.true() if message_id is None else parked.c.id == message_id)


def _failure(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Problem):
        reason = details = str(error)
    else:
        reason, details = f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
    return {
        "failed_at": now(),
        "replaying": False,
        "reason": storable(reason.partition("\n")[0][:LONGEST_REASON]),
        "error": storable(details[-LONGEST_ERROR:]),
    }
