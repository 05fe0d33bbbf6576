"""Addresses that do not exist, and are not mailed until someone clears them."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from jobhost.db import Database, insert_new, now
from jobhost.fields import Line
from jobhost.mail.models import suppressions
from jobhost.mail.search import ids_starting
from jobhost.problems import NotFound
from jobhost.web import Page, PageQuery, fetch_page

# It does not quote the earlier mail's bounce, which may name that mail's other recipients.
NOT_SENT = "Not sent: this address is suppressed, because earlier mail found that it does not exist."

_MISSING = re.compile(
    r"""
      (?<![\d.])5\.1\.(1|2|6|10)(?!\.?\d)
    | (user|recipient|mailbox|address|account|domain)(\ name)?\W{1,3}(is\ |was\ )?(unknown|not\ found)
    | (unknown|no\ such|invalid|non-?existent)\ (local\ )?(user|recipient|mailbox|account)
    | (user|recipient|mailbox|address|account|domain)\b[^.;]{0,40}\ (does\ not|doesn't)\ exist
    | user\ doesn't\ have\ an?\ \S+\ account | not\ our\ user | no\ mailbox\ here
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Servers give the code of a missing address for other refusals too. In doubt, the address stays usable.
_ANOTHER_CAUSE = re.compile(
    r"""
      (?<![\d.])(5\.2\.[23]|5\.1\.[78]|4\.\d\.\d{1,3})(?!\.?\d) | ^4\d\d\b
    | \bfull\b | quota | spam | block | (black|deny)\W?list | dnsbl | reputation | policy | dmarc | \bspf\b | dkim
    | \bsender\b | \bfrom\ ?: | \bfrom\ address | mail\ ?from | return\W?path | authenticat | \brelaying\b | temporar
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ADDRESS_OR_LINK = re.compile(r"(?<!\S)(?:[^\s@]*+@|\W?https?://)\S*")


class Suppressed(BaseModel):
    id: int
    address: str
    since: datetime
    message: int | None = Field(description="The mail that it was refused for, unless that has been purged.")


class Suppression(Suppressed):
    reason: str = Field(description="The words of the server that refused it.")


class SuppressionQuery(PageQuery):
    address: Line | None = Field(default=None, description="An address, or the start of one, in any case.")


def does_not_exist(reason: str, status: str | None = None) -> bool:
    """Whether a refusal for good says that there is no such address."""
    words = " ".join(_ADDRESS_OR_LINK.sub("", reason[:2000]).split())
    words = f"{words} {status or ''}"
    return bool(_MISSING.search(words)) and not _ANOTHER_CAUSE.search(words)


def add(connection: sa.Connection, entries: Sequence[tuple[str, str, int]]) -> None:
    """Each entry is an address, the refusal's words and the message."""
    if entries:
        rows = [
            {"folded": address.casefold(), "address": address, "reason": reason, "message": message, "since": now()}
            for address, reason, message in entries
        ]
        connection.execute(insert_new(connection, suppressions), rows)


def clear(database: Database, suppression_id: int) -> Suppression:
    with database.write() as connection:
        this = suppressions.delete().where(suppressions.c.id == suppression_id)
        if row := connection.execute(this.returning(suppressions)).first():
            return _read(row)
    raise NotFound("There is no such suppression. It may have been cleared already.")


def of_addresses(connection: sa.Connection, addresses: Sequence[str]) -> list[Suppressed]:
    theirs = suppressions.select().where(suppressions.c.folded.in_([each.casefold() for each in addresses]))
    return [Suppressed.model_validate(row._asdict()) for row in connection.execute(theirs.order_by(suppressions.c.id))]


def page(connection: sa.Connection, query: SuppressionQuery) -> Page[Suppression]:
    matches = suppressions.select()
    if start := (query.address or "").casefold():
        few = ids_starting(connection, suppressions.c.id, suppressions.c.folded, start)
        many = suppressions.c.folded.startswith(start, autoescape=True)
        matches = matches.where(many if few is None else suppressions.c.id.in_(few))
    rows, cursor = fetch_page(connection, matches, suppressions.c.id, query)
    return Page[Suppression](data=[_read(row) for row in rows], next=cursor)


def _read(row: Any) -> Suppression:
    return Suppression.model_validate(row._asdict())
