"""Ruling out most messages before a search for text reads them: a bit-sliced index of n-grams.

Messages are grouped by id into blocks, and each run of one to three bytes in a text hashes to a slice. For each block
and slice, a row has one bit for each message: set if the message has such a run. So a text can only be in messages
whose bit is set in all of its slices. A missing row rules nothing out, so a search is right however far the index lags.

It is built in the background, because FTS5 or pg_trgm would slow each POST, and pg_trgm needs an extension.
"""

import re
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

import sqlalchemy as sa

from jobhost.db import Prepared, among, insert_new, now, one_of
from jobhost.host import Housekeeping
from jobhost.mail.models import messages, text_slices

# These three are part of the stored format.
BLOCK = 8192
SLICES = 2048
GRAM_SIZES = (1, 2, 3)

EVERY_MESSAGE = (1 << BLOCK) - 1
SETTLED_AFTER = timedelta(minutes=1)
READ_AT_ONCE = 128
SLICES_AT_ONCE = 4
MOST_SLICES_ASKED = 48
FEW_ENOUGH = 8  # Candidates in a block. Reading them costs less than reading more slices.
FIRST_GROUP = 500
WORTH_LISTING = 1 / 16  # Where more of the messages are candidates, it is quicker to read them all.

_first_and_last_row = Prepared(
    sa.select(*(sa.select(end(text_slices.c.id)).scalar_subquery() for end in (sa.func.min, sa.func.max)))
)
_rows = Prepared(text_slices.select().where(one_of(text_slices.c.id)))
_texts = Prepared(
    sa.select(messages.c.id, messages.c.search_text).where(
        messages.c.id >= sa.bindparam("first"), messages.c.id < sa.bindparam("end")
    )
)


def places(
    connection: sa.Connection, texts: Iterable[str], id_column: sa.ColumnElement[int], span: range
) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions, newest mail first, that together cover each id in `span` whose message may hold all of `texts`."""

    def in_blocks(start: int, stop: int) -> sa.ColumnElement[bool]:  # With two upper bounds, SQLite may seek by either.
        return id_column.between(max(start * BLOCK, span.start), min(stop * BLOCK, span.stop) - 1)

    slices = sorted({each for text in texts for each in _telling_slices(text)})[:MOST_SLICES_ASKED]
    built = _blocks_built(connection) if slices else range(0)
    wanted = range(span.start // BLOCK, span.stop // BLOCK + 1)
    yield in_blocks(built.stop, wanted.stop)
    if not built:
        return
    covered = range(max(built.start, wanted.start), min(built.stop, wanted.stop))
    for group in _growing_groups(_candidates(connection, covered, slices)):
        start, stop = min(group), max(group) + 1
        if sum(map(int.bit_count, group.values())) > (stop - start) * BLOCK * WORTH_LISTING:
            yield in_blocks(start, stop)
        else:
            ids = [block * BLOCK + bit for block, bits in group.items() for bit in _set_bits(bits)]
            yield in_blocks(start, stop) & among(id_column, ids)
    yield in_blocks(wanted.start, built.start)


def keep_up(house: Housekeeping) -> None:
    """Index each block that has filled up."""
    while not house.stopping.is_set():
        with house.database.read() as connection:
            block = _next_block(connection)
        if block is None or not (slices := _build(house, block)):
            return
        rows = [{"id": block * SLICES + number, "bits": bits} for number, bits in enumerate(slices)]
        with house.database.write() as connection:
            connection.execute(insert_new(connection, text_slices), rows)


def is_unused() -> sa.ColumnElement[bool]:
    """Whether all the messages of a row's block have been purged."""
    first = text_slices.c.id // SLICES * BLOCK
    return ~sa.exists().where(messages.c.id >= first, messages.c.id < first + BLOCK)


def _slices(data: bytes, sizes: Iterable[int]) -> set[int]:
    return {zlib.crc32(data[at : at + size]) % SLICES for size in sizes for at in range(len(data) - size + 1)}


def _telling_slices(text: str) -> set[int]:
    """The longest grams say the most. Where they are few, shorter ones make up for a slice that all mail shares."""
    longest = _slices(text.encode(), GRAM_SIZES[-1:])
    return longest if len(longest) >= SLICES_AT_ONCE else _slices(text.encode(), GRAM_SIZES)


def _candidates(connection: sa.Connection, blocks: range, slices: Sequence[int]) -> dict[int, int]:
    """For each block, newest first, the bits of the messages that `slices` have not ruled out."""
    candidates = dict.fromkeys(reversed(blocks), EVERY_MESSAGE)
    for start in range(0, len(slices), SLICES_AT_ONCE):
        crowded = [block for block, bits in candidates.items() if bits.bit_count() > FEW_ENOUGH]
        if not crowded:
            break
        ids = [block * SLICES + each for block in crowded for each in slices[start : start + SLICES_AT_ONCE]]
        for row in _rows.run(connection, ids=ids):
            candidates[row.id // SLICES] &= int.from_bytes(row.bits, "little")
    return candidates


def _growing_groups(candidates: dict[int, int]) -> Iterator[dict[int, int]]:
    """A small group often fills the page. If not, doubling keeps the number of queries low."""
    group, size, enough = {}, 0, FIRST_GROUP
    for block, bits in candidates.items():
        if bits:
            group[block], size = bits, size + bits.bit_count()
        if size >= enough:
            yield group
            group, size, enough = {}, 0, enough * 2
    if group:
        yield group


def _set_bits(bits: int) -> Iterator[int]:
    digits = f"{bits:b}"
    return (len(digits) - one.end() for one in re.finditer("1", digits))


def _blocks_built(connection: sa.Connection) -> range:
    [(first, last)] = _first_and_last_row.run(connection)
    return range(0) if first is None else range(first // SLICES, last // SLICES + 1)


def _next_block(connection: sa.Connection) -> int | None:
    in_order = sa.select(messages.c.id, messages.c.created_at).order_by(messages.c.id).limit(1)
    if first := connection.execute(in_order.where(messages.c.id >= _blocks_built(connection).stop * BLOCK)).first():
        block: int = first.id // BLOCK
        beyond = connection.execute(in_order.where(messages.c.id >= (block + 1) * BLOCK)).first()
        if beyond and beyond.created_at < now() - SETTLED_AFTER:
            return block
    return None


def _build(house: Housekeeping, block: int) -> Sequence[bytes]:
    """The block's slices, or none if the host is stopping."""
    slices, seen = [bytearray(BLOCK // 8) for _ in range(SLICES)], 0
    for first in range(block * BLOCK, (block + 1) * BLOCK, READ_AT_ONCE):
        began = time.monotonic()
        with house.database.read() as connection:
            rows = _texts.run(connection, first=first, end=first + READ_AT_ONCE)
        for message, text in rows:
            byte, bit = divmod(message % BLOCK, 8)
            for number in _slices(text.encode(), GRAM_SIZES):
                slices[number][byte] |= 1 << bit
            seen |= 1 << message % BLOCK
        if house.stopping.wait(time.monotonic() - began):  # Requests get at least half of the time.
            return ()
    # On PostgreSQL an id that is absent may yet be committed, so it stays a candidate for every text.
    absent = EVERY_MESSAGE ^ seen
    return [(int.from_bytes(each, "little") | absent).to_bytes(BLOCK // 8, "little") for each in slices]
