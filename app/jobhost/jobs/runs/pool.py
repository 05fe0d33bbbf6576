"""The threads that runs are performed on. They are started when first needed, and cannot hold up an exit."""

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from jobhost.host.threads import spawn
from jobhost.jobs.runs.execution import Execution

LINGER = 0.001


class Pool:
    def __init__(self, on_ended: Callable[[], object]) -> None:
        self._on_ended = on_ended
        self._inbox: SimpleQueue[Execution | None] = SimpleQueue()
        self._guard = threading.Lock()
        self._threads = self._busy = 0
        self._latest: set[Execution] = set()
        self._latest_ended = threading.Event()

    def perform(self, executions: Sequence[Execution]) -> None:
        with self._guard:
            self._busy += len(executions)
            self._latest = set(executions)
            self._latest_ended.clear()
            while self._threads < self._busy:
                spawn("run", self._serve)
                self._threads += 1
        for execution in executions:
            self._inbox.put(execution)

    def linger(self) -> None:
        """Give the runs that just began a moment to end, so that quick ones share a commit."""
        self._latest_ended.wait(LINGER)

    def close(self) -> None:
        for _ in range(self._threads):
            self._inbox.put(None)
        self._threads = 0

    def _serve(self) -> None:
        while execution := self._inbox.get():
            execution.perform()
            with self._guard:
                self._busy -= 1
                self._latest.discard(execution)
                if not self._latest:
                    self._latest_ended.set()
            self._on_ended()
