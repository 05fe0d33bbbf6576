"""Daemon threads that can be waited for. A signal during `Thread.join()` can make a live thread look dead."""

import logging
import threading
import time
from collections.abc import Callable

from jobhost.problems import Problem

log = logging.getLogger(__name__)


def spawn(name: str, work: Callable[[], object]) -> threading.Event:
    """Run `work` on a thread that cannot hold up the process's exit. The event is set when it ends."""
    ended = threading.Event()

    def run() -> None:
        try:
            work()
        except Exception as error:
            log_failure(name, error)
        finally:
            ended.set()

    threading.Thread(target=run, name=f"jobhost {name}", daemon=True).start()
    return ended


def after(seconds: float, work: Callable[[], object]) -> threading.Timer:
    timer = threading.Timer(seconds, work)
    timer.daemon = True
    timer.start()
    return timer


def wait_until(event: threading.Event, deadline: float) -> bool:
    return event.wait(max(0, deadline - time.monotonic()))


def log_failure(what: str, error: BaseException) -> None:
    # A Problem's text says all there is to say; a traceback for each retry would bury it.
    log.error("%s failed: %s", what, error, exc_info=None if isinstance(error, Problem) else error)


def keep_trying(what: str, step: Callable[[], object], pause: Callable[[], bool]) -> None:
    """Repeat `step` until `pause`, which waits in between, returns true. A lasting failure is logged once."""
    last_failure = None
    while True:
        try:
            step()
            last_failure = None
        except Exception as error:
            if str(error) != last_failure:
                log_failure(what, error)
            last_failure = str(error)
        if pause():
            return
