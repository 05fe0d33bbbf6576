"""Which recipient of which of our messages a finding is about. An address alone proves nothing."""

import re
from typing import Any

import sqlalchemy as sa

from jobhost.mail.bounces.finding import Finding
from jobhost.mail.bounces.report import Clues, Report
from jobhost.mail.envelope_id import envelope_id, message_named_by
from jobhost.mail.models import attempts, messages, recipients

# The search starts from the address, so that sending has no index of Message-IDs or queue ids to keep up.
LATEST_TO_AN_ADDRESS = 20_000

_recipient = sa.select(recipients.c.message, recipients.c.position, recipients.c.address, recipients.c.folded)


def match(connection: sa.Connection, report: Report) -> list[tuple[Finding, Any]]:
    """Each finding with its recipient, or with None."""
    named = _message_in_envelope(connection, report.clues)
    matches = [(each, _find(connection, each.address, report.clues, named)) for each in report.findings]
    if report.is_standard and len(matches) == 1 and not matches[0][1]:
        return [_as_forwarded(connection, report, named)]
    return matches


def _message_in_envelope(connection: sa.Connection, clues: Clues) -> int | None:
    given = (clues.envelope_id or "").lower()
    if (message := message_named_by(given)) is None:
        return None
    sha256 = connection.scalar(sa.select(messages.c.sha256).where(messages.c.id == message))
    return message if sha256 and envelope_id(message, sha256) == given else None


def _find(connection: sa.Connection, address: str, clues: Clues, named: int | None) -> Any:
    to_address = _recipient.where(recipients.c.folded == address.casefold())
    if named:
        return connection.execute(to_address.where(recipients.c.message == named)).first()
    latest = to_address.order_by(recipients.c.message.desc()).limit(LATEST_TO_AN_ADDRESS).subquery()
    newest_first = sa.select(latest).order_by(latest.c.message.desc())
    if clues.queue_ids:  # Before the Message-ID, which a caller may have given to several mails.
        replies = newest_first.add_columns(attempts.c.reply).join(attempts, attempts.c.message == latest.c.message)
        mentions = sa.or_(*(attempts.c.reply.contains(each, autoescape=True) for each in clues.queue_ids))
        for row in connection.execute(replies.where(mentions).limit(20)).all():
            if _ids_in(row.reply) & {*clues.queue_ids}:
                return row
    if not clues.message_ids:
        return None
    with_header = newest_first.join(messages, messages.c.id == latest.c.message)
    return connection.execute(with_header.where(messages.c.message_id.in_(clues.message_ids)).limit(1)).first()


def _ids_in(reply: str) -> set[str]:
    return {word for line in reply.split("\n") if line.startswith("2") for word in re.findall(r"[\w-]+", line)}


def _as_forwarded(connection: sa.Connection, report: Report, named: int | None) -> tuple[Finding, Any]:
    """A report may name only the address that a mail was forwarded to. With one recipient, there is no doubt."""
    [finding], clues = report.findings, report.clues
    if not named and len(clues.addressees) == 1 and (row := _find(connection, clues.addressees[0], clues, None)):
        named = row.message
    rows = connection.execute(_recipient.where(recipients.c.message == named).limit(2)).all() if named else []
    if len(rows) != 1:
        return finding, None
    return finding._replace(address=rows[0].address, forwarded_to=finding.forwarded_to or finding.address), rows[0]
