"""Matching a file's header to the table's columns, and choosing a reader for each column's type."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

import sqlalchemy as sa

from jobhost.datajobs.databases.session import Session
from jobhost.datajobs.importing import numbers, times, values
from jobhost.datajobs.importing.options import Source
from jobhost.datajobs.runs import StepFailed

Column = sa.Column[Any]

_SEPARATORS = re.compile(r"[\s_-]+")
_BITS = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INTEGER": 32}


def find_table(session: Session, name: str) -> sa.Table:
    """`name` may be `schema.table`. It is tried as written, and then as PostgreSQL folds it."""
    for spelling in dict.fromkeys([name, name.lower()]):
        schema, _, table = spelling.removeprefix(f"{session.connection.dialect.default_schema_name}.").rpartition(".")
        try:
            # Only its columns: reflecting a whole table takes longer than loading a small file.
            found = sa.inspect(session.connection).get_columns(table, schema or None)
        except sa.exc.NoSuchTableError:
            continue
        columns = (sa.Column(each["name"], each["type"], nullable=each["nullable"]) for each in found)
        return sa.Table(table, sa.MetaData(), *columns, schema=schema or None)
    raise StepFailed(f"There is no table {name}. An import loads a table that exists.")


def refuse_cascades(session: Session, table: sa.Table) -> None:
    """Emptying `table` must not quietly delete or change the rows of another."""
    for (_, other), keys in sa.inspect(session.connection).get_multi_foreign_keys(schema=table.schema).items():
        for key in keys:
            action = str(key.get("options", {}).get("ondelete")).upper()
            if key["referred_table"] == table.name != other and action.startswith(("CASCADE", "SET")):
                raise StepFailed(
                    f"Replacing {table.name} would also change {other}, whose foreign key says ON DELETE {action}. "
                    "Load a staging table instead, and merge it in after_sql."
                )


class Matcher:
    """`mapping` gives the table's column for a header of the file. Other headers match by name."""

    def __init__(self, table: sa.Table, mapping: Mapping[str, str]) -> None:
        self._table = table
        self._exact = {column.name: column for column in table.columns}
        self._loose = {_loosely(column.name): column for column in table.columns}
        self._mapped: dict[str, Column] = {}
        for header, name in mapping.items():
            if (column := self._by_name(name)) is None:
                raise StepFailed(f"`columns` names {name}, but {self._listing()}.")
            self._mapped[_loosely(header)] = column

    def score(self, row: list[str]) -> int:
        return len({column.name for column in map(self._find, row) if column is not None})

    def match(self, header: list[str], *, ignore_extra: bool) -> dict[int, Column]:
        """The table's column for each position in the header that has one."""
        matched = {position: column for position, cell in enumerate(header) if (column := self._find(cell)) is not None}
        extra = [cell for position, cell in enumerate(header) if cell.strip() and position not in matched]
        if (extra and not ignore_extra) or not matched:
            raise StepFailed(
                f"the file has the columns {', '.join(extra):.500}, but {self._listing()}. "
                "Map them in `columns`, or set ignore_extra_columns"
            )
        if absent := self._mapped.keys() - set(map(_loosely, header)):
            raise StepFailed(f"the file has no column for {self._mapped[min(absent)].name} under its name in `columns`")
        names = [column.name for column in matched.values()]
        if twice := [name for name in names if names.count(name) > 1]:
            raise StepFailed(f"two of the file's columns are for {twice[0]}")
        return matched

    def _find(self, header: str) -> Column | None:
        if not self._mapped:
            return self._by_name(header)
        if (column := self._mapped.get(_loosely(header))) is not None:
            return column
        column = self._by_name(header)
        return None if any(column is each for each in self._mapped.values()) else column

    def _by_name(self, name: str) -> Column | None:
        return self._exact.get(name.strip(), self._loose.get(_loosely(name)))

    def _listing(self) -> str:
        return f"the columns of {self._table.name} are {', '.join(self._exact):.1000}"


def reader_for(
    column: Column, dialect: str, source: Source, delimiter: str | None, zone: tzinfo | None
) -> values.Reader:
    kind = getattr(column.type, "data_type", column.type)  # A PostgreSQL domain has the type that it is over.
    comma, unlimited = delimiter == ",", dialect == "sqlite"  # SQLite keeps what it is given, whatever was declared.
    match kind:
        case sa.Boolean():
            return values.Boolean()
        case sa.Integer() if getattr(kind, "display_width", None) == 1:  # MariaDB's BOOLEAN.
            return values.Flag()
        case sa.Integer():
            bits = 64 if unlimited else _BITS.get(type(kind).__name__, 64)
            unsigned = getattr(kind, "unsigned", dialect == "mssql" and bits == 8)
            allowed = range(1 << bits) if unsigned else range(-1 << bits - 1, 1 << bits - 1)
            return numbers.Integer(source.decimal, comma_delimited=comma, allowed=allowed)
        case sa.Numeric(precision=int(precision)) if not isinstance(kind, sa.Float):
            scale = max(kind.scale or 0, 0)
            return numbers.Number(source.decimal, comma_delimited=comma, digits=max(precision - scale, 0), scale=scale)
        case sa.Numeric() | sa.Float():
            return numbers.Number(source.decimal, comma_delimited=comma, digits=None, scale=None)
        case sa.DateTime():
            return times.Moment(
                source.date_order, zone, with_zone=kind.timezone or type(kind).__name__ == "DATETIMEOFFSET"
            )
        case sa.Date():
            return times.Date(source.date_order)
        case sa.Time():
            return times.Time()
        case sa.Enum():
            return values.Reader()
        case sa.String() | sa.types.NullType():
            return values.Text(getattr(kind, "length", None), nullable=bool(column.nullable))
    return values.Reader()


def _loosely(name: str) -> str:
    """So that `Order Date` finds order_date."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())
