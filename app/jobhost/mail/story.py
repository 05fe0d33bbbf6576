"""One sentence for a message: what happened, and what comes next."""

from typing import Any, NamedTuple

from jobhost.db import now
from jobhost.mail.evidence import Message
from jobhost.settings import Settings
from jobhost.web.formats import moment, plural
from jobhost.web.layout import Tone

UNLESS_RETRIED = "nothing more is sent unless you retry"


class Story(NamedTuple):
    tone: Tone
    sentence: str


def tell(message: Message, outbox: Any, settings: Settings) -> Story:
    """`outbox` is the outbox's status."""
    if message.state == "queued":
        tone, what_next = _what_next(message, outbox, settings)
        return Story(tone, f"{_so_far(message)}; {what_next}.")
    assert message.finished_at
    at, total, accepted = moment(message.finished_at), len(message.recipients), _count(message, "accepted")
    if message.state == "succeeded":
        whom = message.recipients[0].address if total == 1 else f"all {total} recipients"
        return Story("good", f"Accepted by the relay for {whom} at {at}; delivery to the inbox is now up to the relay.")
    some = f"Accepted by the relay for {accepted} of {total} recipients, but " if accepted else ""
    if message.state == "cancelled":
        return Story("info", f"{some + 'cancelled for the rest' if some else 'Cancelled'} at {at}; {UNLESS_RETRIED}.")
    failed = [each for each in message.recipients if each.state == "failed"]
    whom = failed[0].address + (f" and {plural(len(failed) - 1, 'other')}" if failed[1:] else "")
    return Story(
        "bad", f"{some + 'failed' if some else 'Failed'} for {whom} ({_brief(failed[0].reason)}); {UNLESS_RETRIED}."
    )


def _so_far(message: Message) -> str:
    if accepted := _count(message, "accepted"):
        return f"Accepted by the relay for {accepted} of {len(message.recipients)} recipients so far"
    reason = next((each.reason for each in message.recipients if each.state == "queued"), None)
    if message.attempts and message.attempts[-1].outcome == "unknown":
        return "The last attempt ended without a reply, so the relay may already have this mail"
    return f"The relay has put this mail off ({_brief(reason)})" if reason else "Stored, and not yet sent"


def _what_next(message: Message, outbox: Any, settings: Settings) -> tuple[Tone, str]:
    assert message.next_attempt_at
    due_later = message.next_attempt_at > now()
    if message.sending:
        return "info", "it is being handed to the relay right now"
    if not settings.smtp_url and not settings.trial:
        return "warn", "it waits until a relay is set"
    if outbox.paused:
        return "warn", "it waits until sending is resumed"
    if due_later and message.failures:
        most = max(len(settings.mail_retry_delays), message.failures) + 1
        return "warn", f"attempt {message.failures + 1} of {most} is at {moment(message.next_attempt_at)}"
    if due_later and message.next_attempt_at == message.send_at:
        return "info", f"it is scheduled for {moment(message.next_attempt_at)}"
    if outbox.fault:
        return "warn", "it waits for the relay to work again, for up to three days"
    return "info", f"it goes out in its turn{f', at up to {settings.mail_rate}' if settings.mail_rate else ''}"


def _count(message: Message, state: str) -> int:
    return sum(each.state == state for each in message.recipients)


def _brief(reason: str | None) -> str:
    line = (reason or "").partition("\n")[0].rstrip(".")
    return line if len(line) <= 160 else f"{line[:160]}…"
