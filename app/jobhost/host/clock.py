"""Flask-APScheduler as the clock. A firing runs on the clock's own thread, so it only hands work on."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from apscheduler.executors.debug import DebugExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger
from flask_apscheduler import APScheduler

from jobhost.host.threads import spawn

log = logging.getLogger(__name__)

STALLED_AFTER = 5
EXECUTOR = "jobhost"

# APScheduler tells of every firing at INFO, which would flood the log of an app that shows that level.
_scheduler_log = logging.getLogger(f"{__name__}.scheduler")
for _each in (_scheduler_log, logging.getLogger(f"apscheduler.executors.{EXECUTOR}")):
    _each.setLevel(logging.WARNING)


class Clock:
    def __init__(self) -> None:
        self._alarms: dict[str, tuple[Callable[[], object], BaseTrigger]] = {}
        self._guard = threading.RLock()
        self._scheduler: APScheduler | None = None
        self._pulsed_at = 0.0
        self.every(1, "pulse", self._pulse)

    def set(self, name: str, fire: Callable[[], object], trigger: BaseTrigger) -> None:
        with self._guard:
            self._alarms[name] = (fire, trigger)
            if self._scheduler:
                self._scheduler.add_job(name, fire, trigger=trigger, executor=EXECUTOR, replace_existing=True)

    def every(self, seconds: float, name: str, fire: Callable[[], object]) -> None:
        self.set(name, fire, _Every(seconds=seconds, timezone=UTC))

    def at(self, moment: datetime, name: str, fire: Callable[[], object]) -> None:
        self.set(name, fire, DateTrigger(moment, timezone=UTC))

    def remove(self, name: str) -> None:
        with self._guard, suppress(JobLookupError):
            if self._alarms.pop(name, None) and self._scheduler:
                self._scheduler.remove_job(name)

    def keep_running(self) -> None:
        """Start, or start afresh if the scheduler's thread has died or the wall clock was set back."""
        with self._guard:
            if self._scheduler and time.monotonic() - self._pulsed_at < STALLED_AFTER:
                return
            if self._scheduler:
                log.warning("The clock stalled, and is started again.")
            self.stop()
            self._pulse()
            # Not bound to the app: that would adopt the SCHEDULER_* settings of the user's own scheduler.
            self._scheduler = APScheduler(
                BackgroundScheduler(
                    executors={EXECUTOR: DebugExecutor()},
                    job_defaults={"misfire_grace_time": None, "coalesce": True},
                    logger=_scheduler_log,
                    timezone=UTC,
                )
            )
            for name, (fire, trigger) in list(self._alarms.items()):
                self.set(name, fire, trigger)
            self._scheduler.scheduler.start()  # The extension's own start() does nothing under FLASK_DEBUG.

    def stop(self) -> None:
        with self._guard:
            if self._scheduler:
                # Even without `wait`, shutdown() joins the scheduler's thread, which may be the stalled one.
                spawn("clock stop", partial(self._scheduler.shutdown, wait=False))
            self._scheduler = None

    def _pulse(self) -> None:
        self._pulsed_at = time.monotonic()


class _Every(IntervalTrigger):  # type: ignore[misc]
    """Counts from now, where `IntervalTrigger` would wait for the wall clock to reach its creation again."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        next_time: datetime = now + self.interval
        return next_time
