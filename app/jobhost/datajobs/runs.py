"""What a step needs of the run that it belongs to, and how a step that is blocked gives way to a stop."""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from jobhost.host.threads import spawn
from jobhost.problems import Problem

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

T = TypeVar("T")

GLANCE = 0.1  # Seconds between looks at the stop flag, while waiting for something else.
TIME_TO_TIDY_UP = 2
MOST_FILES_SHOWN = 500


class StepRun(Protocol):
    @property
    def scheduled_for(self) -> datetime:
        """In the job's zone."""

    @property
    def stopping(self) -> threading.Event:
        """Set by a time-out, a cancel or the worker's stop."""

    @property
    def log(self) -> logging.Logger: ...

    @property
    def output(self) -> "SupportsWrite[str]":
        """Takes any amount of text, and keeps its start and its end."""

    @property
    def memo(self) -> Mapping[str, Any]:
        """What this try and the earlier ones have passed to `remember`."""

    def remember(self, **values: Any) -> None: ...

    def record(self, label: str, value: Any) -> None:
        """Show a fact on the run's page: text, a number, or a list of dicts as a table."""

    def progress(self, done: float, total: float | None = None) -> None: ...


class StepFailed(Problem):
    pass


class Stopped(Exception):
    """The step gave way to `run.stopping`."""


class FileFacts(NamedTuple):
    name: str
    size: int
    sha256: str

    @classmethod
    def of(cls, name: str, path: Path) -> "FileFacts":
        with path.open("rb") as file:
            return cls(name, path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())

    def line(self, **more: int) -> dict[str, Any]:
        return {"File": self.name, **more, "Bytes": self.size, "SHA-256": self.sha256}


def record_files(run: StepRun, label: str, lines: list[dict[str, Any]]) -> None:
    if len(lines) > MOST_FILES_SHOWN:
        run.log.info("%s: %s files, of which the page lists the last %s.", label, len(lines), MOST_FILES_SHOWN)
    if lines:
        run.record(label, lines[-MOST_FILES_SHOWN:])


def give_way(run: StepRun) -> None:
    if run.stopping.is_set():
        raise Stopped


@contextmanager
def cancelled_on_stop(run: StepRun, cancel: Callable[[], object]) -> Iterator[None]:
    """If the run is told to stop, call `cancel` from another thread until the block has ended."""
    ended, cancelled = threading.Event(), threading.Event()

    def watch() -> None:
        while not ended.wait(GLANCE):
            if run.stopping.is_set():
                cancelled.set()
                with suppress(Exception):  # The next round tries again.
                    cancel()

    give_way(run)
    spawn("step watcher", watch)
    try:
        yield
    except Exception:
        give_way(run)  # The error is only the echo of our cancel.
        raise
    finally:
        ended.set()
    if cancelled.is_set():  # Some drivers answer a cancel by ending the result early.
        raise Stopped


def abandoned_on_stop(run: StepRun, work: Callable[[], T]) -> T:
    """Do `work` on a thread of its own, which a stop leaves behind if a silent server is blocking it.

    `work` must call `give_way` before anything that has a lasting effect.
    """
    outcome = Future[T]()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    give_way(run)
    spawn("transfer", attempt)
    while not wait([outcome], GLANCE).done:
        if run.stopping.is_set() and not wait([outcome], TIME_TO_TIDY_UP).done:
            raise Stopped
    return outcome.result()
