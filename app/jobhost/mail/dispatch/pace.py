"""The rate limit: at most so many mails in any period."""

import time
from collections import deque

import sqlalchemy as sa

from jobhost.db import Database, now
from jobhost.mail.models import attempts
from jobhost.settings.general import Rate


class Pace:
    """A mail counts from when it is handed out until a period after its reply, so the relay never sees more."""

    def __init__(self, rate: Rate | None, database: Database) -> None:
        self._rate = rate
        self._free_at: deque[float] = deque()
        if rate:  # What the last dispatcher sent counts too.
            latest = sa.select(attempts.c.at, attempts.c.duration).order_by(attempts.c.id.desc()).limit(rate.count)
            with database.read() as connection:
                ends = [(at - now()).total_seconds() + (duration or 0) for at, duration in connection.execute(latest)]
            self._free_at.extend(sorted(time.monotonic() + min(end, 0) + rate.seconds for end in ends))

    def count(self) -> None:
        if self._rate:
            self._free_at.append(time.monotonic() + self._rate.seconds)

    def has_room(self, under_way: int) -> bool:
        while self._free_at and self._free_at[0] <= time.monotonic():
            self._free_at.popleft()
        return self._rate is None or len(self._free_at) + under_way < self._rate.count

    @property
    def more_room_at(self) -> float:
        return self._free_at[0] if self._free_at else 0
