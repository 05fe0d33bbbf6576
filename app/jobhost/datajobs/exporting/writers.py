"""A result as CSV or TSV, or as one file for each row."""

import csv
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any, TextIO

from jobhost.datajobs.databases.session import Row
from jobhost.datajobs.exporting.options import Export
from jobhost.datajobs.runs import StepFailed
from jobhost.datajobs.step import codec
from jobhost.datajobs.transfer import MOST_FILES

Chunks = Iterable[Sequence[Row]]

_WRITTEN_WELL = {NoneType, str, int, float, date, datetime, time}
LONGEST_FILE_NAME = 255

_FORMULA_START = re.compile(r"\0[=+\-@\t\r]")
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9.,]*\Z)")  # A sign with only a number after it is harmless.
_FILE_NAME = re.compile(r"(?!\.\.?\Z)[^/\\\x00-\x1f\x7f]+")


class _LineFeeds:
    """Ends each row with LF. Told to do that itself, the csv module of Python 3.11 leaves a CR in a cell unquoted."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, row: str) -> int:
        return self._file.write(row.removesuffix("\r\n") + "\n")


def write_delimited(columns: list[str], chunks: Chunks, export: Export, path: Path) -> None:
    delimiter = export.delimiter or ("\t" if export.kind == "tsv" else ",")
    with path.open("w", encoding=codec(export.encoding), newline="") as file:
        writer = csv.writer(file if export.line_end == "crlf" else _LineFeeds(file), delimiter=delimiter)
        done = -1 if export.header else 0
        for rows in chain([[columns]] if export.header else [], chunks):
            cells = [_cells(column, export.exact) for column in zip(*rows, strict=True)]
            try:
                writer.writerows(zip(*cells, strict=True))
            except UnicodeEncodeError as error:
                character = error.object[error.start]
                row, column = next(
                    (number, name)
                    for number, row in enumerate(rows, done + 1)
                    for name, value in zip(columns, row, strict=True)
                    if character in str(value)
                )
                raise _unencodable(f"Row {row}, column {column}" if row else "The header", error, export) from None
            done += len(rows)


def write_files(columns: list[str], chunks: Chunks, export: Export, folder: Path) -> None:
    if len(columns) != 2:
        raise StepFailed(f"To deliver a file for each row, return 2 columns, name and content, not {len(columns)}.")
    for number, (name, content) in enumerate(chain.from_iterable(chunks), 1):
        if not isinstance(name, str) or not _FILE_NAME.fullmatch(name) or len(name.encode()) > LONGEST_FILE_NAME:
            raise StepFailed(f"Row {number}: {name!r:.300} is not the name of a file inside the target folder.")
        if content is None:
            raise StepFailed(f"Row {number}: the content of {name} is NULL.")
        if number > MOST_FILES:
            raise StepFailed(f"A run delivers at most {MOST_FILES:,} files.")
        try:
            with (folder / name).open("xb") as file:
                file.write(content if isinstance(content, bytes) else as_text(content).encode(codec(export.encoding)))
        except FileExistsError:
            raise StepFailed(f"Row {number}: an earlier row is also named {name}.") from None
        except UnicodeEncodeError as error:
            raise _unencodable(f"The file {name}", error, export) from None


def as_text(value: Any) -> str:
    match value:
        case Decimal():
            return f"{value:f}"  # Or zero could come out as 0E-8.
        case bool():
            return "true" if value else "false"
        case bytes():
            return value.hex()
        case timedelta():  # MariaDB's TIME.
            hours, rest = divmod(abs(value), timedelta(hours=1))
            return f"{'-' if value.days < 0 else ''}{hours:02}{str(rest)[1:]}"
    return str(value)


def _cells(column: Sequence[Any], exact: bool) -> Sequence[Any]:
    """Most columns need no change, and that is found out without a step of Python for each value."""
    types = set(map(type, column))
    if str in types and not exact and _FORMULA_START.search("\0" + "\0".join(map(str, column))):
        column = [f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value for value in column]
    if types <= _WRITTEN_WELL:
        return column
    return [None if value is None else as_text(value) for value in column]


def _unencodable(where: str, error: UnicodeEncodeError, export: Export) -> StepFailed:
    character = error.object[error.start]
    return StepFailed(f"{where} holds {character!r}, which {export.encoding} cannot write. Change export.encoding.")
