"""Writes that belong to the caller's transaction, and are made when it commits.

Writing at the last moment keeps SQLite's one write lock free while the caller's request or job runs.
"""

import logging
from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, SessionTransaction

from jobhost.db.database import Database

log = logging.getLogger(__name__)

Write = Callable[[sa.Connection], object]


class _Pending(NamedTuple):
    what: str
    write: Write
    transaction: SessionTransaction


class OnCommit:
    """What one session has asked for and not yet committed. It listens to that session alone."""

    def __init__(self, session: Session, database: Database, shared: bool) -> None:
        self._database = database
        self._shared = shared
        self._pending: list[_Pending] = []
        self._topics: set[str] = set()
        self._committed = False
        for event in ("before_commit", "after_commit", "after_rollback", "after_transaction_end"):
            sa.event.listen(session, event, getattr(self, f"_{event}"))

    @classmethod
    def add(cls, session: Session, database: Database, what: str, write: Write, *, shared: bool) -> None:
        """`shared` says that the session is connected to `database`. If not, `write` follows the commit."""
        if cls not in session.info:
            session.info[cls] = cls(session, database, shared)
        transaction = session.get_nested_transaction() or session.get_transaction() or session.begin()
        session.info[cls]._pending.append(_Pending(what, write, transaction))

    def _before_commit(self, session: Session) -> None:
        if not self._shared or session.in_nested_transaction():
            return
        session.flush()  # The user's flush hooks may add more.
        if self._pending:
            connection = session.connection()
            with self._database.gathering(connection) as self._topics:
                for pending in self._pending:
                    pending.write(connection)
            self._pending.clear()

    def _after_commit(self, session: Session) -> None:
        self._committed = not session.in_nested_transaction()

    def _after_rollback(self, session: Session) -> None:
        undone = session.get_nested_transaction() or session.get_transaction()
        self._pending = [each for each in self._pending if not _within(each.transaction, undone)]

    def _after_transaction_end(self, session: Session, transaction: SessionTransaction) -> None:
        if transaction.parent is not None:
            return
        left, topics, committed = self._pending, self._topics, self._committed
        self._pending, self._topics, self._committed = [], set(), False
        if committed and topics:
            self._database.backend.wake_after_commit(topics)
        if committed and left:
            with self._database.write() as connection:
                for pending in left:
                    pending.write(connection)
        elif left:
            log.error(
                "Dropped %s: the session ended with neither db.session.commit() nor rollback().",
                ", ".join(pending.what for pending in left[:5]) + (f" and {len(left) - 5} more" if left[5:] else ""),
            )


def _within(transaction: SessionTransaction | None, outer: SessionTransaction | None) -> bool:
    return transaction is not None and (transaction is outer or _within(transaction.parent, outer))
