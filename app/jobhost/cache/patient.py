"""Services that depend on a server which may be down for a while."""

import logging
import time

from jobhost.db import storable
from jobhost.host import Host, Service, leases
from jobhost.problems import Unavailable

log = logging.getLogger(__name__)

RETRY_EVERY = 0.5
SHOW_AGAIN_AFTER = 15


class PatientService(Service):
    """Waits out an outage at a steady pace, and tells of it once.

    The host's growing back-off would leave a cache behind for half a minute after the outage has ended.
    """

    def __init__(self, host: Host, name: str) -> None:
        self.host = host
        self.name = name
        self.outage: str | None = None
        self._shown: str | None = None
        self._may_show_at = 0.0

    def step(self) -> None:
        """Do some work, or raise `Unavailable`."""
        raise NotImplementedError

    def work(self) -> None:
        try:
            self.step()
        except Unavailable as outage:
            self._note(storable(str(outage)))
            self.stopping.wait(RETRY_EVERY)
        else:
            self._note(None)

    def _note(self, outage: str | None) -> None:
        if outage != self.outage:
            self.outage = outage
            if outage:
                log.warning("%s is waiting. %s", self.name, outage)
            else:
                log.info("%s is working again.", self.name)
        if outage != self._shown and time.monotonic() > self._may_show_at:
            self._show(outage)

    def _show(self, outage: str | None) -> None:
        try:
            leases.report(self.host.database, self.name, self.host.process_id, outage)
            self._shown = outage
        except Unavailable:  # Each try can take seconds, and the work may not need the database at all.
            self._may_show_at = time.monotonic() + SHOW_AGAIN_AFTER
