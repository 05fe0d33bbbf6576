"""One service's life in this process, from taking its lease to giving it back."""

import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from jobhost.db import storable
from jobhost.host.leases import Lease
from jobhost.host.service import Service
from jobhost.host.threads import log_failure, spawn, wait_until
from jobhost.problems import Unavailable

FIRST_BACK_OFF = 0.5
LONGEST_BACK_OFF = 30
LONGEST_IN_AN_OUTAGE = 4  # Work goes on soon after the database is back.
LONGEST_ERROR = 10_000


class Runner:
    def __init__(
        self,
        service: Service,
        lease: Lease,
        unit_of_work: Callable[[], AbstractContextManager[None]],
        still_ours: Callable[[], bool],
    ) -> None:
        self.service = service
        self._lease = lease
        self._unit_of_work = unit_of_work
        self._still_ours = still_ours
        self._back_off = 0.0
        self._stop_called = threading.Lock()
        self._stop_succeeded = False
        self._stop_ended = threading.Event()
        service.stopping.clear()
        self._ended = spawn(service.name, self._run)

    def ask_to_stop(self, deadline: float) -> None:
        self.service.deadline = deadline
        self.service.stopping.set()
        self.service.woken.set()
        self.service.wake()

    def stop(self, work_deadline: float, deadline: float) -> None:
        """Return by `deadline`, with the lease released, whatever the service does."""
        self.ask_to_stop(work_deadline)
        # A service that keeps to its deadline needs a moment after it to return.
        if not wait_until(self._ended, work_deadline + (deadline - work_deadline) / 4):
            spawn(f"{self.service.name} stop", self._call_stop_once)
        wait_until(self._stop_ended, deadline)
        ended = wait_until(self._ended, min(deadline, time.monotonic() + 1))
        self._lease.release(clean=ended and self._stop_succeeded)

    def _run(self) -> None:
        service = self.service
        if self._lease.needs_recovery:
            self._call(service.stop)
        while not service.stopping.is_set() and not self._call(service.start):
            if not service.stopping.wait(self._back_off):
                self._call(service.stop, counts_as_recovery=False)  # A failed start() may hold half of its things.
        while not service.stopping.is_set():
            if self._call(service.work):
                service.woken.wait(service.interval)
                service.woken.clear()
            else:
                service.stopping.wait(self._back_off)
        self._call_stop_once()

    def _call_stop_once(self) -> None:
        if self._stop_called.acquire(blocking=False):
            self._stop_succeeded = self._still_ours() and self._call(self.service.stop)
            self._stop_ended.set()

    def _call(self, method: Callable[[], object], *, counts_as_recovery: bool = True) -> bool:
        try:
            with self._unit_of_work():
                method()
        except BaseException as error:  # Even sys.exit() must not end the loop while we hold the lease.
            log_failure(f"{self.service.name}.{method.__name__}()", error)
            longest = LONGEST_IN_AN_OUTAGE if isinstance(error, Unavailable) else LONGEST_BACK_OFF
            self._back_off = min(self._back_off * 2 or FIRST_BACK_OFF, longest)
            self._report(storable("".join(traceback.format_exception(error))[-LONGEST_ERROR:]))
            return False
        if self._back_off and counts_as_recovery and self._report(None):
            self._back_off = 0
        return True

    def _report(self, error: str | None) -> bool:
        with suppress(Unavailable):
            self._lease.report(error)
            return True
        return False
