"""What became of a message for one recipient. It may be handed to them, so it shows none of the others."""

import re
from collections.abc import Callable
from datetime import datetime

from pydantic import BaseModel, Field

from jobhost.db import now
from jobhost.fields import Input, Line
from jobhost.mail.evidence import Finding, Message, MessageSummary, Recipient
from jobhost.mail.models import Outcome, RecipientState
from jobhost.mail.search import whole_address
from jobhost.problems import NotFound

HIDDEN = "[another recipient]"


class ReceiptQuery(Input):
    to: Line = Field(description="The recipient's address.")


class OwnAttempt(BaseModel):
    at: datetime
    outcome: Outcome
    reply: str
    relay: str
    tls: str | None


class Receipt(BaseModel):
    id: int
    issued_at: datetime
    to: str
    sender: str = Field(serialization_alias="from")
    subject: str
    message_id: str
    size: int
    sha256: str
    created_at: datetime
    send_at: datetime | None
    state: RecipientState
    reason: str | None
    attempts: list[OwnAttempt]
    reports: list[Finding]


def issue(message: Message, to: str) -> Receipt:
    folded = whole_address(to)
    own = next((each for each in message.recipients if each.address.casefold() == folded), None)
    if own is None:
        raise NotFound(f"Message {message.id} has no such recipient.")
    hide = hiding_others(message, own)
    attempts = [
        OwnAttempt(at=attempt.at, outcome=each.outcome, reply=hide(each.reply), relay=attempt.relay, tls=attempt.tls)
        for attempt in message.attempts
        for each in attempt.recipients
        if each.address == own.address
    ]
    return Receipt(
        **message.model_dump(include={"id", "sender", "size", "sha256", "created_at", "send_at"}),
        issued_at=now(),
        to=own.address,
        subject=hide(message.subject),
        message_id=hide(message.message_id),
        state=own.state,
        reason=own.reason and hide(own.reason),
        attempts=attempts,
        reports=[
            each.model_copy(update={"reason": hide(each.reason), "server": each.server and hide(each.server)})
            for each in message.reports
            if each.address == own.address
        ],
    )


def hiding_others(message: MessageSummary, own: Recipient) -> Callable[[str], str]:
    """Servers write an address in any case, with = or %40 for its @, or as its first half in quotes."""
    shown = {own.address, message.sender}
    forms: list[tuple[str, bool]] = []
    for address in shown | {each.address for each in message.recipients}:
        local, domain = map(re.escape, address.rsplit("@", 1))
        forms += [
            (f"{local}(?:@|=|%40){domain}", address in shown),
            (f"(?<=[\"'<]){local}(?=[\"'>])", address in shown),
        ]
    # The longest first, so that anne@ is not found inside joanne@. Of two that are alike, the one that is shown.
    forms.sort(key=lambda form: (len(form[0]), form[1]), reverse=True)
    pattern = re.compile("|".join(f"({form})" for form, _ in forms), re.IGNORECASE)
    return lambda text: pattern.sub(lambda found: found[0] if forms[(found.lastindex or 0) - 1][1] else HIDDEN, text)
