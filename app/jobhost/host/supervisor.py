"""The running host of one process: it takes free leases, recovers the dead, and stops in time."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from blinker import Signal

from jobhost.db import now
from jobhost.db.database import outages_as_unavailable
from jobhost.host import leases
from jobhost.host.membership import Membership
from jobhost.host.runner import Runner
from jobhost.host.service import Service
from jobhost.host.threads import keep_trying, spawn, wait_until
from jobhost.problems import Unavailable

if TYPE_CHECKING:
    from jobhost.host.host import Host

log = logging.getLogger(__name__)

TICK = 1
STALLED_AFTER = 45  # Longer than a tick can wait for a busy database.
SHARE_FOR_WORK = 0.75  # Of the stop time-out. The rest is for stop().
TIME_TO_LEAVE = 1

declared_dead = Signal("Sent by the host, in a process that the others have declared dead.")


@dataclass(frozen=True)
class Server:
    """What runs this process."""

    name: str
    retire: Callable[[], object] = lambda: None
    """Have this process replaced by a new one."""
    is_leaving: Callable[[], bool] = lambda: False
    """Whether this process has been told to end."""
    kills_after: float = float("inf")
    """Seconds from asking this process to stop until killing it."""
    serves_http: bool = True
    launched_at: datetime = field(default_factory=now)
    """When the server was started. A worker that replaces another has the same time."""
    is_worn: Callable[[], bool] = lambda: False
    """Whether this process has served its share of requests, and is due to be recycled."""
    hold_recycling: Callable[[bool], object] = lambda _held: None
    """While held, a worn process goes on serving. The holder retires it when the time is right."""


class Supervisor:
    def __init__(self, host: "Host", server: Server) -> None:
        self.server = server
        self.membership = Membership(host.database, host.claims, server.name, server.launched_at)
        self.stopping = threading.Event()
        self.dead = False
        self.stop_timeout = min(
            host.settings.stop_timeout, max(server.kills_after - 2 * TIME_TO_LEAVE, server.kills_after / 2)
        )
        self._host = host
        self._runners: dict[str, Runner] = {}
        self._guard = threading.Lock()
        self._seating = threading.Lock()
        self._stopped: threading.Event | None = None
        self._woken = threading.Event()
        self._ticked_at = time.monotonic()
        spawn("supervisor", lambda: keep_trying("The host", self._tick, self._rest))

    def check_health(self) -> None:
        if self.dead or self.stopping.is_set():
            raise Unavailable("This process is stopping.")
        if not self.membership.joined.wait(2):  # A new worker's first request can be this quick.
            raise Unavailable("The host has not started.")
        if time.monotonic() - self._ticked_at > STALLED_AFTER:
            raise Unavailable("The host has stalled.")
        with self._host.database.read() as connection:
            if not self.membership.is_member(connection):
                raise Unavailable("This process was declared dead.")
        if self._host.database.last_write_failed:  # A full disk can still be read.
            self.membership.prove_writable()

    def stop(self) -> threading.Event:
        """Begin to stop, unless that has begun. The event is set when it is done or out of time."""
        with self._guard:
            if self._stopped is None:
                self.stopping.set()
                self._woken.set()
                self._stopped = spawn("stop", self._stop)
            return self._stopped

    def _tick(self) -> None:
        host, membership = self._host, self.membership
        if not membership.joined.is_set():
            host.check_schema()
            membership.join()
            spawn("listener", lambda: keep_trying("Listening", self._listen, lambda: membership.left.wait(TICK)))
        with host.database.read() as connection:
            if not membership.is_member(connection):
                return self._give_up()
            dead = membership.dead_others(connection)
            idle = [each for each in list(host.services.values()) if each.name not in self._runners]
            seats = leases.free_seats(connection, idle, membership.id)
        for service, seat in seats:
            with self._seating:
                self._take_seat(service, seat)
        with self._guard:
            if not self.stopping.is_set():
                host.clock.keep_running()
        for process_id in dead:
            membership.bury(process_id)
        self._ticked_at = time.monotonic()
        return None

    def _take_seat(self, service: Service, seat: int) -> None:
        if self.stopping.is_set() or self.server.is_leaving():
            return
        lease = leases.acquire(self._host.database, service, seat, self.membership.id)
        if lease is None:
            if service.every_process:  # Another process took that seat first.
                self._woken.set()
            return
        with self._guard:
            if not self.stopping.is_set():
                self._runners[service.name] = Runner(service, lease, self._host.unit_of_work, self._is_alive)
                return
        lease.release(clean=not lease.needs_recovery)  # The stop came first, so the service is as we found it.

    def _rest(self) -> bool:
        self._woken.wait(TICK)
        self._woken.clear()
        return self.stopping.is_set()

    def _listen(self) -> None:
        with outages_as_unavailable(), self._host.database.backend.listening(self.membership.id) as wakeups:
            self._deliver({leases.HOST_TOPIC, *self._host.listeners})  # In case we missed any while not listening.
            for topics in wakeups:
                if self.membership.left.is_set():
                    return
                self._deliver(topics)

    def _deliver(self, topics: set[str]) -> None:
        for topic in topics:
            if topic == leases.HOST_TOPIC:
                self._woken.set()
            for listener in self._host.listeners.get(topic, ()):
                listener()

    def _is_alive(self) -> bool:
        """A process that thaws to a stop signal must not call stop() on what its successor holds."""

        def ask() -> None:
            with self._host.database.read() as connection:
                self.dead |= not self.membership.is_member(connection)

        spawn("lease check", ask).wait(self.stop_timeout / 20)  # A silent database must not delay stop().
        return not self.dead

    def _give_up(self) -> None:
        if self.stopping.is_set():
            return
        log.critical("This process was declared dead, and others have taken over its work. It retires.")
        self.dead = True
        self.stop()
        self.server.retire()
        declared_dead.send(self._host)

    def _stop(self) -> None:
        began, timeout = time.monotonic(), 0 if self.dead else self.stop_timeout
        deadline = began + timeout
        stops = [
            spawn(f"stopping {name}", partial(runner.stop, began + timeout * SHARE_FOR_WORK, deadline))
            for name, runner in self._runners.items()
        ]
        self._host.clock.stop()
        if self.membership.joined.is_set():
            spawn("stop notice", self.membership.announce_stop)
        for stop in stops:
            wait_until(stop, deadline + TIME_TO_LEAVE / 4)
        # If the database does not answer, the others will find us dead and do the same.
        spawn("leaving", self._leave).wait(max(TIME_TO_LEAVE, deadline - time.monotonic()))

    def _leave(self) -> None:
        with self._seating:
            self.membership.leave()
