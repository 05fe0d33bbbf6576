"""What a report says of one address."""

import re
from typing import NamedTuple

from jobhost.mail.models import Action

MOST_FINDINGS = 200
LONGEST_REASON = 1000

_ADDRESS = re.compile(
    r"(?<![\w.+=%&'#$-])'?(\w[\w.+=%&'#$-]{0,63}+@\w[\w-]{0,62}+(?:\.\w[\w-]{0,62}+){0,9}+)", re.ASCII
)
_STATUS = re.compile(r"(?<![\w.])[245]\.\d{1,3}\.\d{1,3}(?!\.?\w)")


class Finding(NamedTuple):
    address: str
    action: Action
    status: str | None
    """Such as 5.1.1."""
    reason: str
    server: str | None = None
    forwarded_to: str | None = None
    """Where `address` led, if that is another address."""


def addresses_in(text: str) -> list[str]:
    return _ADDRESS.findall(text) if "@" in text else []


def status_in(text: str) -> str | None:
    return found[0] if (found := _STATUS.search(text)) else None


def as_reason(text: str) -> str:
    return " ".join(text.split())[:LONGEST_REASON]
