"""A message's stored bytes, in parts."""

from collections.abc import Iterator

import sqlalchemy as sa

from jobhost.db import Database, Prepared
from jobhost.mail.models import bodies, messages
from jobhost.problems import NotFound

PART_SIZE = 256 << 10

_part = Prepared(
    sa.select(bodies.c.data).where(bodies.c.message == sa.bindparam("id"), bodies.c.part == sa.bindparam("number"))
)
is_kept = sa.exists().where(bodies.c.message == messages.c.id)


def are_kept(connection: sa.Connection, message: int) -> bool:
    return bool(connection.scalar(sa.select(messages.c.id).where(messages.c.id == message, is_kept)))


def require(connection: sa.Connection, message: int) -> None:
    if not are_kept(connection, message):
        raise NotFound(f"The content of message {message} has been purged.")


def split(raw: bytes) -> Iterator[memoryview]:
    start = 0
    while start < len(raw):
        end = raw.rindex(b"\n", start, start + PART_SIZE) + 1
        yield memoryview(raw)[start:end]
        start = end


def read(database: Database, message: int, first: int = 0) -> Iterator[bytes]:
    """Each part is read in its own transaction, so a slow reader holds nothing."""
    number = first
    while True:
        with database.read() as connection:
            rows = _part.run(connection, id=message, number=number)
        if not rows:
            return
        yield rows[0].data
        number += 1
