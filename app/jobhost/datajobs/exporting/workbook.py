"""A result as an xlsx workbook, written row by row."""

import math
import tempfile
from datetime import date, datetime, time
from decimal import Context, Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import xlsxwriter

from jobhost.datajobs.exporting.options import Export
from jobhost.datajobs.exporting.writers import Chunks, as_text
from jobhost.datajobs.runs import StepFailed

MOST_ROWS = 1_048_576
LONGEST_TEXT = 32_767
EXACT_DIGITS = 15
_SPREADSHEET = Context(prec=EXACT_DIGITS)
_TIME_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}


def write_workbook(columns: list[str], chunks: Chunks, export: Export, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True, "use_zip64": True}
        book = xlsxwriter.Workbook(path, options)
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _TIME_FORMATS.items()}
        sheet.set_column(0, len(columns) - 1, 19)  # A date in a narrower column shows as ####.
        if export.header:
            sheet.freeze_panes(1, 0)
        try:
            for number, row in enumerate(chain([columns] if export.header else [], chain.from_iterable(chunks))):
                if number >= MOST_ROWS:
                    raise StepFailed(f"A sheet holds at most {MOST_ROWS:,} rows. Export to CSV instead.")
                for position, value in enumerate(row):
                    if value is not None and not _write(sheet, number, position, value, formats):
                        where = f"Row {number + (not export.header)}, column {columns[position]}"
                        raise StepFailed(f"{where} is longer than the {LONGEST_TEXT:,} characters that a cell holds.")
            book.close()
        finally:
            sheet._opt_close()  # Its scratch file, which only a finished workbook closes.


def _write(sheet: Any, row: int, column: int, value: Any, formats: dict[type, Any]) -> bool:
    """What a spreadsheet would round or misread, such as a long account number, is written as text."""
    kind = type(value)
    if kind is bool:
        sheet.write_boolean(row, column, value)
    elif kind in (int, float, Decimal) and _is_exact(value):
        sheet.write_number(row, column, value)
    elif kind in formats and (kind is time or value.year > 1900):
        sheet.write_datetime(row, column, value, formats[kind])
    elif len(text := as_text(value)) > LONGEST_TEXT:
        return False
    elif text.startswith("<r>"):  # XlsxWriter would take it for markup of its own.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
    return True


def _is_exact(number: int | float | Decimal) -> bool:
    if not math.isfinite(number):
        return False
    return isinstance(number, float) or (abs(number) < 10**EXACT_DIGITS and _SPREADSHEET.plus(number) == number)
