"""A queued message in the dispatcher's hands, and what came of one try to send it."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from jobhost.db import now
from jobhost.mail.dispatch.verdicts import Kind, Verdict
from jobhost.mail.models import Outcome


@dataclass(slots=True)
class Parcel:
    id: int
    """Of its row in the queue."""
    message: int
    priority: int
    failures: int
    stalls: int
    sender: str
    envelope_id: str
    extensions: list[str]
    size: int
    first_part: bytes
    suspect: bool
    """It may be what breaks connections. It goes alone, a command at a time, so that the blame is clear."""
    recipients: dict[str, int] = field(default_factory=dict)
    """The open ones, with their positions."""
    suppressed: list[str] = field(default_factory=list)
    """Those of them that are not to be mailed."""


@dataclass(slots=True)
class Attempt:
    parcel: Parcel
    relay: str
    tls: str | None
    at: datetime = field(default_factory=now)
    started: float = field(default_factory=time.monotonic)
    duration: float = 0
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    """The addresses that, the relay says, do not exist."""
    opened: bool = False
    """It is on disk as begun, so its content may be written."""

    @property
    def pending(self) -> list[str]:
        return [address for address in self.parcel.recipients if address not in self.verdicts]

    @property
    def kinds(self) -> set[Kind]:
        return {verdict.kind for verdict in self.verdicts.values()}

    def settle(self, verdict: Verdict) -> None:
        """Give `verdict` to each recipient that has none yet."""
        for address in self.parcel.recipients:
            self.verdicts.setdefault(address, verdict)

    def row(self) -> dict[str, Any]:
        verdicts = [(address, self.verdicts[address]) for address in self.parcel.recipients]
        return {
            "message": self.parcel.message,
            "at": self.at,
            "duration": self.duration,
            "relay": self.relay,
            "tls": self.tls,
            "outcome": _outcome(self.kinds),
            "reply": "\n".join(dict.fromkeys(verdict.reply for _, verdict in verdicts)),
            "recipients": [
                {"address": address, "outcome": _outcome({verdict.kind}), "reply": verdict.reply}
                for address, verdict in verdicts
            ],
        }


def _outcome(kinds: set[Kind]) -> Outcome:
    if "unknown" in kinds:
        return "unknown"
    if "accepted" in kinds:
        return "accepted" if len(kinds) == 1 else "partial"
    return "refused" if kinds == {"refused"} else "deferred"
