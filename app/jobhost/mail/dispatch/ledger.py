"""One commit for all lanes: it books their last results, and opens their next attempts."""

import asyncio
import logging
from collections.abc import Callable

from jobhost.host import Host
from jobhost.mail import states
from jobhost.mail.dispatch import records
from jobhost.mail.dispatch.parcel import Attempt, Parcel
from jobhost.problems import Unavailable

log = logging.getLogger(__name__)

RETRY_AFTER = 1
LINGER = 0.001


class Ledger:
    def __init__(self, host: Host, on_booked: Callable[[Parcel], None], under_way: Callable[[], int]) -> None:
        self.paused = False
        self._failing = False
        self._host = host
        self._on_booked = on_booked
        self._under_way = under_way
        self._everyone_waits = asyncio.Event()
        self._results: list[Attempt] = []
        self._openings: list[tuple[Attempt, asyncio.Future[bool]]] = []
        self._doubtful: list[int] = []
        self._has_work = asyncio.Event()

    @property
    def is_settled(self) -> bool:
        return not self._has_work.is_set()

    @property
    def holds_mail(self) -> bool:
        """Whether it would refuse to open an attempt."""
        return self.paused or self._failing

    def book(self, result: Attempt) -> None:
        """Commit `result` soon, and no later than any attempt that is opened after this call."""
        self._results.append(result)
        self._has_work.set()

    async def open(self, attempt: Attempt) -> bool:
        """Whether the content may be written: the mail is ours, is not cancelled, and sending is not paused."""
        opened: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._openings.append((attempt, opened))
        self._has_work.set()
        if len(self._openings) >= self._under_way():
            self._everyone_waits.set()
        attempt.opened = await opened
        return attempt.opened

    async def keep(self) -> None:
        while await self._has_work.wait():
            await self._linger()
            try:
                self.commit()
            except Unavailable as error:  # The results are kept: losing one would repeat a mail.
                if not self._failing:
                    log.error("Mail waits until its results can be saved. %s", error)
                self._failing = True
                await asyncio.sleep(RETRY_AFTER)

    async def _linger(self) -> None:
        """A commit for eight lanes costs little more than one for two, so give the others a moment to arrive."""
        if len(self._openings) < self._under_way():
            self._everyone_waits.clear()
            timer = asyncio.get_running_loop().call_later(LINGER, self._everyone_waits.set)
            await self._everyone_waits.wait()
            timer.cancel()

    def commit(self) -> None:
        # This blocks the event loop, on purpose: the replies that arrive meanwhile make up the next commit.
        host, opened = self._host, set()
        openings, self._openings = self._openings, []
        try:
            with host.database.write() as connection:
                self.paused = states.lock(connection)
                records.claims.release(connection, host.process_id, self._doubtful)
                records.book_results(connection, host.process_id, self._results, host.settings.mail_retry_delays)
                wanted = [attempt for attempt, waiter in openings if not self.paused and not waiter.done()]
                claimed = records.open_attempts(connection, host.process_id, wanted)
            opened = claimed
        except Unavailable:  # A commit that reports failure may still have happened.
            self._doubtful += [attempt.parcel.id for attempt, _ in openings]
            raise
        finally:
            for attempt, waiter in openings:
                if not waiter.done():
                    waiter.set_result(attempt.parcel.id in opened)
        booked, self._results, self._doubtful, self._failing = self._results, [], [], False
        self._has_work.clear()
        for result in booked:
            self._on_booked(result.parcel)
