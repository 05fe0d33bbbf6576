"""The next few due messages, read ahead. Reading claims nothing: the ledger checks each again before it goes."""

import time
from collections import defaultdict, deque
from datetime import datetime

import sqlalchemy as sa

from jobhost.db import Database, Prepared, now, one_of
from jobhost.mail.dispatch.parcel import Parcel
from jobhost.mail.models import PRIORITIES, bodies, messages, queue, recipients

READ_AHEAD = 64
LOOK_FOR_URGENT_MAIL_EVERY = 0.05

# Naming each priority lets the index skip over mail that is not due.
_is_due = sa.and_(
    queue.c.priority.in_([sa.literal_column(str(each)) for each in range(len(PRIORITIES))]),
    queue.c.due_at <= sa.bindparam("at"),
)
_any_due = Prepared(sa.select(queue.c.id).where(_is_due).order_by(queue.c.priority, queue.c.due_at).limit(1))
_next = (
    sa.select(queue)
    .where(_is_due, queue.c.priority < sa.bindparam("ahead_of"), queue.c.claimed_by.is_(None), ~one_of(queue.c.id))
    .order_by(queue.c.priority, queue.c.due_at, queue.c.id)
    .limit(sa.literal_column(str(READ_AHEAD)))
    .subquery()
)
_read = Prepared(
    sa.select(
        *_next.c["id", "message", "priority", "failures", "stalls"],
        *messages.c["sender", "extensions", "size"],
        bodies.c.data,
    )
    .join_from(_next, messages, messages.c.id == _next.c.message)
    .join(bodies, sa.and_(bodies.c.message == _next.c.message, bodies.c.part == 0))
    .order_by(_next.c.priority, _next.c.due_at, _next.c.id)
)
_open_recipients = Prepared(
    sa.select(recipients.c.message, recipients.c.address, recipients.c.position)
    .where(one_of(recipients.c.message), recipients.c.state == "queued")
    .order_by(recipients.c.message, recipients.c.position)
)


def any_due(connection: sa.Connection, by: datetime) -> bool:
    return bool(_any_due.run(connection, at=by))


class Backlog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ready: deque[Parcel] = deque()
        self._known: set[int] = set()  # Ready, or in a lane's or the ledger's hands.
        self._news = True
        self._more = False
        self._read_at = 0.0

    def __len__(self) -> int:
        return len(self._ready)

    def hear_news(self) -> None:
        self._news = True

    def peek(self) -> Parcel | None:
        if not self._ready and (self._news or self._more):
            self._read(ahead_of=len(PRIORITIES))
        elif self._news and self._ready[0].priority and time.monotonic() > self._read_at + LOOK_FOR_URGENT_MAIL_EVERY:
            self._read(ahead_of=self._ready[0].priority)
        return self._ready[0] if self._ready else None

    def pop(self) -> Parcel:
        return self._ready.popleft()

    def put_back(self, parcel: Parcel) -> None:
        self._ready.appendleft(parcel)

    def forget(self, parcel: Parcel) -> None:
        self._known.discard(parcel.id)

    def discard(self) -> None:
        """Read again: what was read ahead may have been cancelled."""
        while self._ready:
            self.forget(self.pop())
        self._more = True

    def _read(self, ahead_of: int) -> None:
        with self._database.read() as connection:
            rows = _read.run(connection, at=now(), ahead_of=ahead_of, ids=self._known)
            addressed = _open_recipients.run(connection, ids=[row.message for row in rows]) if rows else []
        self._read_at = time.monotonic()
        self._news, self._more = False, len(rows) == READ_AHEAD or bool(self._ready)
        if rows and self._ready:  # Overtaken. Keeping them would hide a second batch of urgent mail behind them.
            self.discard()
        still_open: dict[int, dict[str, int]] = defaultdict(dict)
        for each in addressed:
            still_open[each.message][each.address] = each.position
        for row in rows:
            self._known.add(row.id)
            self._ready.append(
                Parcel(
                    id=row.id,
                    message=row.message,
                    priority=row.priority,
                    failures=row.failures,
                    stalls=row.stalls,
                    sender=row.sender,
                    extensions=row.extensions.split(),
                    size=row.size,
                    first_part=row.data,
                    recipients=still_open[row.message],
                    suspect=bool(row.failures or row.stalls),
                )
            )
