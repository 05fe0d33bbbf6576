"""A file as numbered rows of text, below whichever of its first rows is the header."""

import csv
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from jobhost.datajobs import process_group
from jobhost.datajobs.importing.options import Source
from jobhost.datajobs.importing.values import NumberCell
from jobhost.datajobs.runs import StepFailed, cancelled_on_stop
from jobhost.datajobs.step import codec
from jobhost.host import current_host
from jobhost.jobs import Run

HEADER_WITHIN = 100
LONGEST_CELL = 4 << 20
DELIMITERS = ",;\t|"
NO_RESULT = "#NO RESULT"  # Stands for a workbook's formula that was saved without its result.
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Line = tuple[int, list[str]]
Score = Callable[[list[str]], int]
"""How many of a row's cells name columns of the table."""


class Sheet(NamedTuple):
    header: list[str]
    rows: Iterator[Line]
    share_read: Callable[[], float]
    delimiter: str | None = None


def open_sheet(run: Run, path: Path, source: Source, score: Score) -> AbstractContextManager[Sheet]:
    with path.open("rb") as file:
        is_workbook = file.read(4) in _WORKBOOK_STARTS
    return _workbook(run, path, source, score) if is_workbook else _delimited(path, source, score)


@contextmanager
def _delimited(path: Path, source: Source, score: Score) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    encoding, size = codec(source.encoding or "utf-8"), path.stat().st_size
    try:
        with path.open(encoding=encoding, newline="") as file:
            top = [line.removeprefix("\ufeff") for line in islice(_lines(file), HEADER_WITHIN)]
            # Each line apart, so that a stray quote in a title cannot swallow the header.
            readings = {each: [_split(line, each) for line in top] for each in source.delimiter or DELIMITERS}
            if source.header:
                header, start = source.header, 0
                delimiter = max(readings, key=lambda each: sum(len(row) == len(header) for row in readings[each]))
                rows = _records(chain(top, _lines(file)), delimiter, start)
            else:
                delimiter = max(readings, key=lambda each: max(map(score, readings[each]), default=0))
                start = _find_header(readings[delimiter], score, "source.delimiter, source.encoding")
                # A space after each delimiter of the header, as in `id, name`, belongs to the delimiter.
                spaced = {cell[:1] for cell in readings[delimiter][start][1:]} == {" "}
                rows = _records(chain(top[start:], _lines(file)), delimiter, start, spaced=spaced)
                header = next(rows)[1]
            yield Sheet(header, rows, lambda: os.lseek(file.fileno(), 0, os.SEEK_CUR) / size, delimiter)
    except UnicodeError:
        advice = "Set source.encoding to the one that it was saved in, such as cp1252, big5 or utf-16"
        raise StepFailed(f"the file is not {source.encoding or 'UTF-8'} text. {advice}") from None


def _lines(file: TextIO) -> Iterator[str]:
    return iter(partial(file.readline, 4 * LONGEST_CELL), "")  # A file without line breaks must not fill memory.


def _split(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line[:100_000]], delimiter=delimiter), [])
    return []


def _records(lines: Iterable[str], delimiter: str, skipped: int, *, spaced: bool = False) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    number = skipped + 1
    try:
        for row in reader:
            yield number, row
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise StepFailed(f"line {number} is not valid CSV ({error}). Look for a quote that is not closed") from None


@contextmanager
def _workbook(run: Run, path: Path, source: Source, score: Score) -> Iterator[Sheet]:
    program, limit = Path(__file__).with_name("workbook_reader.py"), current_host().settings.workbook_limit_mb
    reader = [sys.executable, "-P", str(program), str(path), source.sheet or "", str(limit), NO_RESULT]
    with (
        process_group.start(reader, stderr=subprocess.DEVNULL) as group,
        cancelled_on_stop(run, partial(group.send, signal.SIGKILL)),
    ):
        replies = _replies(group.program)
        about = next(replies)
        run.log.info("Reading the sheet %s, of: %s.", about["sheet"], ", ".join(about["sheets"]))
        last = 0

        def lines() -> Iterator[Line]:
            nonlocal last
            for row in replies:
                last += 1
                yield last, row

        rows, header = lines(), source.header
        if not header:
            top = list(islice(rows, HEADER_WITHIN))
            start = _find_header([row for _, row in top], score, "source.sheet")
            header, rows = top[start][1], chain(top[start + 1 :], rows)
        yield Sheet(header, rows, lambda: min(last / about["rows"], 1))


def _replies(reader: subprocess.Popen[bytes]) -> Iterator[Any]:
    assert reader.stdout
    decode = json.JSONDecoder(parse_float=NumberCell).decode
    for line in reader.stdout:
        reply = decode(line.decode())
        if isinstance(reply, str):
            raise StepFailed(reply)
        yield reply
    if reader.wait():
        raise StepFailed("the workbook is damaged, or its sheet is too large to read. Ask for it as CSV")


def _find_header(rows: list[list[str]], score: Score, settings: str) -> int:
    filled = [row for row in rows if "".join(row).strip()]
    if not filled:
        raise StepFailed("the file is empty")
    scores = list(map(score, rows))
    if not max(scores):
        raise StepFailed(
            f"no header names a column of the table; the file begins with {filled[0]!r:.200}. "
            f"Check `columns`, {settings} and, for a file with no header, source.header"
        )
    return scores.index(max(scores))
