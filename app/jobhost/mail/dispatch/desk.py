"""Where lanes get their next mail, and hand in what became of the last."""

import asyncio
import time
from contextlib import suppress

from jobhost.host import Host
from jobhost.mail.dispatch.backlog import Backlog
from jobhost.mail.dispatch.ledger import Ledger
from jobhost.mail.dispatch.outage import Outage
from jobhost.mail.dispatch.pace import Pace
from jobhost.mail.dispatch.parcel import Attempt, Parcel
from jobhost.problems import Unavailable

KEEP_IDLE_CONNECTION = 30


class Desk:
    def __init__(self, host: Host, pace: Pace, outage: Outage, return_path: str | None) -> None:
        self.database = host.database
        self.pace = pace
        self.outage = outage
        self.backlog = Backlog(host.database, return_path)
        self.ledger = Ledger(host, self.backlog.forget, lambda: self.under_way)
        self.stirred = asyncio.Event()
        """Set when there may be mail to hand out."""
        self.under_way = 0
        self.closed = False
        self._idle: list[asyncio.Future[Parcel | None]] = []

    def hear_news(self) -> None:
        self.backlog.hear_news()
        self.stirred.set()

    def close(self) -> None:
        self.closed = True
        while self._idle:
            self._dismiss(self._idle[-1])

    def serve_idle_lanes(self) -> bool:
        """Return whether mail that could go now is left over."""
        while self._next():
            if not self._idle:
                return True
            self._idle.pop().set_result(self._take())  # The latest to come, so that spare connections time out.
        return False

    async def wait_for_parcel(self) -> Parcel | None:
        """The next mail for a lane that is free, or None when it should close."""
        if self._next():
            return self._take()
        if self.closed:
            return None
        waiter: asyncio.Future[Parcel | None] = asyncio.get_running_loop().create_future()
        self._idle.append(waiter)
        timer = waiter.get_loop().call_later(KEEP_IDLE_CONNECTION, self._dismiss, waiter)
        try:
            return await waiter
        finally:
            timer.cancel()

    def take_follower(self) -> Parcel | None:
        """A mail to pipeline behind another, unless a free lane can take it sooner."""
        parcel = None if self._idle else self._next()
        return self._take() if parcel and not parcel.suspect else None

    def put_back(self, parcel: Parcel) -> None:
        self.under_way -= 1
        self.backlog.put_back(parcel)
        self.stirred.set()

    async def open(self, attempt: Attempt) -> bool:
        """Whether the lane may write the content. If not, the mail is off its hands."""
        if await self.ledger.open(attempt):
            return True
        self.put_back(attempt.parcel)
        self.backlog.discard()
        return False

    def finish(self, attempt: Attempt, *, asked_relay: bool = True) -> None:
        self.under_way -= 1
        attempt.duration = time.monotonic() - attempt.started
        self.ledger.book(attempt)
        if asked_relay:
            self.pace.count()
            with suppress(Unavailable):  # The ledger tells of that.
                self.outage.observe(attempt)
        if self._idle and (self.backlog or self.outage.ongoing):
            self.stirred.set()

    def _next(self) -> Parcel | None:
        probing = self.outage.ongoing and (self.outage.is_backing_off or self.under_way)  # One mail at a time.
        if self.closed or probing or self.ledger.holds_mail or not self.pace.has_room(self.under_way):
            return None
        try:
            return self.backlog.peek()
        except Unavailable:
            return None

    def _take(self) -> Parcel:
        self.under_way += 1
        return self.backlog.pop()

    def _dismiss(self, waiter: asyncio.Future[Parcel | None]) -> None:
        if waiter in self._idle:
            self._idle.remove(waiter)
            waiter.set_result(None)
