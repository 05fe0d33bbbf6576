"""The dispatcher's writes: opening attempts, and booking their results."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from jobhost.db import Prepared, now, one_of, wake
from jobhost.host import Claims
from jobhost.mail import states, suppression
from jobhost.mail.dispatch.parcel import Attempt
from jobhost.mail.models import TOPIC, attempts, queue, recipients

LONGEST_STALL = 120
ABANDONED = "The process ended before it could record the relay's reply. The relay may or may not have the mail."


def _record_abandoned(connection: sa.Connection, rows: Sequence[Any]) -> None:
    for row in rows:
        still_open = sa.select(recipients.c.address).where(
            recipients.c.message == row.message, recipients.c.state == "queued"
        )
        addresses = connection.scalars(still_open.order_by(recipients.c.position))
        result = {"outcome": "unknown", "reply": ABANDONED}
        each = [{"address": address, **result} for address in addresses]
        details = {"message": row.message, "at": row.began_at, "relay": row.relay, "tls": row.tls, "recipients": each}
        connection.execute(attempts.insert(), details | result)
    wake(connection, TOPIC)


claims = Claims(queue, _record_abandoned)

_open = Prepared(claims.reservation(sa.select(queue.c.id).where(one_of(queue.c.id))).returning(queue.c.id))
_insert_attempt = Prepared(attempts.insert())
_update_recipient = Prepared(
    recipients.update().where(
        recipients.c.message == sa.bindparam("of"),
        recipients.c.position == sa.bindparam("at"),
        recipients.c.state == sa.literal_column("'queued'"),  # A bounce may have come first.
    )
)


def open_attempts(connection: sa.Connection, owner: str, wanted: Sequence[Attempt]) -> set[int]:
    """Claim and begin those that are still queued, and return their ids."""
    opened: set[int] = set()
    for (relay, tls), group in groupby(wanted, lambda each: (each.relay, each.tls)):
        ids = [each.parcel.id for each in group]
        opened.update(
            row.id for row in _open.run(connection, owner=owner, ids=ids, began_at=now(), relay=relay, tls=tls)
        )
    return opened


def book_results(connection: sa.Connection, owner: str, results: Sequence[Attempt], delays: Sequence[float]) -> None:
    open_attempts(connection, owner, [each for each in results if not each.opened])  # Refused before their content.
    plans = [(each, _next_try(each, delays)) for each in results]
    finished = claims.delete(connection, owner, [each.parcel.id for each, again in plans if not again])
    ours = [
        (each, again)
        for each, again in plans
        if (claims.release(connection, owner, [each.parcel.id], **again) if again else each.parcel.id in finished)
    ]
    # A relay that would not even look at the mail leaves its words with the outage, not with each mail.
    evidence = [(each, again) for each, again in ours if each.opened or each.kinds - {"stalled"}]
    _insert_attempt.run_many(connection, [each.row() for each, _ in evidence])
    _update_recipient.run_many(
        connection,
        [
            {
                "of": each.parcel.message,
                "at": each.parcel.recipients[address],
                "state": "accepted" if kind == "accepted" else "queued" if again and kind != "refused" else "failed",
                "reason": reply,
            }
            for each, again in evidence
            for address, (kind, reply) in each.verdicts.items()
        ],
    )
    missing = [
        (address, each.verdicts[address].reply, each.parcel.message) for each, _ in ours for address in each.missing
    ]
    suppression.add(connection, missing)
    states.finish(connection, [each.parcel.message for each, again in ours if not again])


def _next_try(attempt: Attempt, delays: Sequence[float]) -> dict[str, Any] | None:
    """The queue row's new values, or None if the message is finished."""
    parcel, kinds = attempt.parcel, attempt.kinds
    if "deferred" in kinds or "unknown" in kinds:
        if parcel.failures < len(delays):
            due = now() + timedelta(seconds=delays[parcel.failures])
            return {"due_at": due, "waiting_since": due, "failures": parcel.failures + 1, "stalls": 0}
        if "stalled" not in kinds:
            return None
    if "stalled" in kinds:
        # Put off, so that the relay is next tried with another mail, in case the trouble is with this one.
        stalls = 1 if "accepted" in kinds else parcel.stalls + 1
        return {"due_at": now() + timedelta(seconds=min(2 ** (stalls - 1), LONGEST_STALL)), "stalls": stalls}
    return None
