"""Loading files into a table, a batch of rows at a time, inside the caller's transaction."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from jobhost.datajobs.databases.session import Session
from jobhost.datajobs.importing.columns import Column, Matcher, reader_for
from jobhost.datajobs.importing.options import Source
from jobhost.datajobs.importing.sheets import NO_RESULT, Line, Sheet, open_sheet
from jobhost.datajobs.importing.values import Reader, Text, Unfit
from jobhost.datajobs.runs import StepFailed, give_way
from jobhost.jobs import Run

BATCH_ROWS = 5000
BATCH_CHARACTERS = 1 << 20
_WORD_ADVICE = ". If it stands for no value, set source.nulls; if it is in a footer, source.footer_rows"


class _Batch(NamedTuple):
    rows_before: int
    lines: Sequence[int]
    rows: Sequence[list[str]]

    def where(self, index: int) -> str:
        return f"row {self.rows_before + index + 1} (line {self.lines[index]})"


class Loader:
    def __init__(
        self,
        run: Run,
        session: Session,
        table: sa.Table,
        source: Source,
        mapping: Mapping[str, str],
        *,
        ignore_extra: bool,
    ) -> None:
        self._run, self._session, self._table, self._source = run, session, table, source
        self._matcher = Matcher(table, mapping)
        self._ignore_extra = ignore_extra

    def load(self, path: Path) -> Iterator[tuple[int, float]]:
        """For each batch that is in, its number of rows and the share of the file that is done."""
        with open_sheet(self._run, path, self._source, self._matcher.score) as sheet:
            columns = self._matcher.match(sheet.header, ignore_extra=self._ignore_extra)
            names = [column.name for column in columns.values()]
            if unfilled := [column.name for column in self._table.columns if column.name not in names]:
                self._run.log.info("Not in the file, so left to their defaults: %s.", ", ".join(unfilled))
            dialect, zone = self._session.connection.dialect.name, self._run.scheduled_for.tzinfo
            readers = {
                at: reader_for(each, dialect, self._source, sheet.delimiter, zone) for at, each in columns.items()
            }
            for batch in _batches(sheet.rows, self._source.footer_rows):
                give_way(self._run)
                cells = self._cells(batch, sheet)
                if not sheet.delimiter:
                    _require_results(batch, cells, columns)
                self._insert(batch, names, [self._read(batch, cells[at], columns[at], readers[at]) for at in columns])
                yield len(batch.rows), sheet.share_read()

    def _cells(self, batch: _Batch, sheet: Sheet) -> list[tuple[str, ...]]:
        """The batch by columns. A cell with no header may only be empty, or the row may have slipped."""
        named = [position for position, name in enumerate(sheet.header) if name.strip()]
        if set(map(len, batch.rows)) != {len(named)} or len(named) != len(sheet.header):
            nameless = [] if self._ignore_extra else sorted(set(range(len(sheet.header))).difference(named))
            for index, row in enumerate(batch.rows):
                if len(row) <= named[-1] or "".join(row[len(sheet.header) :]).strip():
                    raise StepFailed(
                        f"{batch.where(index)} has {len(row)} cells, but the header has {named[-1] + 1}: {row!r:.200}. "
                        "If it is a footer, set source.footer_rows"
                    )
                if stray := [row[at] for at in nameless if at < len(row) and row[at].strip()]:
                    raise StepFailed(
                        f"{batch.where(index)} has {stray[0]!r:.100} in a column with no header. "
                        "To leave that column out, set ignore_extra_columns"
                    )
        return list(zip(*batch.rows, strict=False))

    def _read(self, batch: _Batch, cells: Sequence[str], column: Column, reader: Reader) -> Sequence[str | None]:
        if nulls := self._source.nulls:
            cells = ["" if cell.strip() in nulls else cell for cell in cells]
        try:
            values = reader.read(cells)
            if not column.nullable and None in values:
                raise Unfit(cells[values.index(None)], "is empty, but the column needs a value")
        except Unfit as unfit:
            is_word = unfit.value.strip() and not isinstance(reader, Text) and not any(map(str.isdigit, unfit.value))
            advice = _WORD_ADVICE if is_word else ""
            where = batch.where(cells.index(unfit.value))
            raise StepFailed(f"{where}, column {column.name}: {unfit.value!r:.200} {unfit}{advice}") from None
        return values

    def _insert(self, batch: _Batch, names: list[str], columns: list[Sequence[str | None]]) -> None:
        session = self._session
        try:
            session.insert(self._table, names, columns)
        except session.errors:
            # Databases do not say which row broke a constraint, so find it.
            for index in range(len(batch.rows)):
                give_way(self._run)
                try:
                    session.insert(self._table, names, [column[index : index + 1] for column in columns])
                except session.errors as error:
                    row = f"{batch.rows[index]!r:.300}"
                    raise StepFailed(f"{batch.where(index)}, {row}, is refused: {session.explain(error)}") from None


def _require_results(batch: _Batch, cells: Sequence[Sequence[str]], columns: Mapping[int, Column]) -> None:
    for at, column in columns.items():
        if NO_RESULT in cells[at]:
            raise StepFailed(
                f"{batch.where(cells[at].index(NO_RESULT))}, column {column.name}: its formula was saved without a "
                "result. Open the workbook in a spreadsheet and save it, or ask for values"
            )


def _batches(rows: Iterator[Line], footer_rows: int) -> Iterator[_Batch]:
    """Without blank rows, and without the footer."""
    lines: list[int] = []
    held: list[list[str]] = []
    done = size = 0
    for line, row in rows:
        if text := "".join(row).strip():
            lines.append(line)
            held.append(row)
            size += len(text) + 20 * len(row)
            if (ready := len(held) - footer_rows) >= BATCH_ROWS or (size > BATCH_CHARACTERS and ready > 0):
                yield _Batch(done, lines[:ready], held[:ready])
                lines, held, done, size = lines[ready:], held[ready:], done + ready, 0
    if (ready := len(held) - footer_rows) > 0:
        yield _Batch(done, lines[:ready], held[:ready])
