import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, tzinfo
from typing import get_args

from jobhost.datajobs.importing.options import DateOrder
from jobhost.datajobs.importing.values import Conventional, Reader, Unfit
from jobhost.jobs.date_patterns import MONTHS

ORDERS: tuple[str, ...] = get_args(DateOrder)
MOST_REMEMBERED = 20_000

_MONTH_NUMBERS = {name.lower()[:end]: number for number, name in enumerate(MONTHS, 1) for end in (3, 4, None)}
_CLOCK = re.compile(
    r"""
    (?P<hour>[0-9]{1,2}) : (?P<minute>[0-9]{2}) (?: : (?P<second>[0-9]{2}) (?: [.,] (?P<fraction>[0-9]{1,9}) )? )?
    \s* (?P<half>[ap]m)? \s* (?P<offset> z | utc | [-+][0-9]{2} (?: :?[0-9]{2} )? )? \Z
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DAY = re.compile(
    r"([0-9]{1,4}|[a-z]{3,9})[-/.,年\s]+([0-9]{1,2}|[a-z]{3,9})[-/.,月\s]+([0-9]{1,4})[日.]?[t,\s]*", re.IGNORECASE
)
_COMPACT_DAY = re.compile(r"([0-9]{8})[t\s]*", re.IGNORECASE)
_ISO_MOMENTS = re.compile(r"(?:(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?)?\0)*+")


class Time(Reader):
    def _convert(self, cell: str) -> str:
        with suppress(ValueError):
            if clock := _CLOCK.fullmatch(cell.strip()):
                return _time(clock).isoformat()
        raise Unfit(cell, "is not a time of day")


class _Dated(Conventional):
    what = "a date"
    setting = "source.date_order"

    def __init__(self, order: str | None) -> None:
        super().__init__([order] if order else ORDERS)
        self._year_first = order == "ymd"

    def _readings(self, cell: str) -> Mapping[str, str]:
        text = cell.strip()
        clock = _CLOCK.search(text)
        try:
            days = _days(text[: clock.start()] if clock else text, year_first=self._year_first)
            return {order: str(datetime.combine(day, _time(clock)) if clock else day) for order, day in days.items()}
        except ValueError:
            return {}


class Date(_Dated):
    def __init__(self, order: str | None) -> None:
        super().__init__(order)
        self._known: dict[str, str] = {}  # A column seldom has many different days.

    def read(self, cells: Sequence[str]) -> Sequence[str | None]:
        with suppress(ValueError):
            if all(str(date.fromisoformat(cell)) == cell for cell in set(cells) if cell):
                return [cell or None for cell in cells]
        return super().read(cells)

    def _convert_all(self, cells: Sequence[str]) -> Mapping[str, str]:
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        self._known |= super()._convert_all([cell for cell in cells if cell not in self._known])
        return self._known

    def _fit(self, cell: str, meaning: str) -> str:
        if datetime.fromisoformat(meaning).time() != time():
            raise Unfit(cell, "has a time of day, which a date column would lose")
        return meaning[:10]


class Moment(_Dated):
    """A time without an offset is in `zone`. So is what is stored in a column without one."""

    def __init__(self, order: str | None, zone: tzinfo | None, *, with_zone: bool) -> None:
        super().__init__(order)
        self._zone, self._with_zone = zone, with_zone

    def read(self, cells: Sequence[str]) -> Sequence[str | None]:
        if _ISO_MOMENTS.fullmatch("\0".join(cells) + "\0"):
            with suppress(ValueError):
                if self._with_zone:
                    return [self._fit(cell, cell) if cell else None for cell in cells]
                all(map(datetime.fromisoformat, filter(None, cells)))
                return [cell.replace("T", " ") or None for cell in cells]
        return super().read(cells)

    def _fit(self, cell: str, meaning: str) -> str:
        moment = datetime.fromisoformat(meaning)
        if self._with_zone:
            return str(moment if moment.tzinfo else moment.replace(tzinfo=self._zone))
        try:
            return str(moment.astimezone(self._zone).replace(tzinfo=None) if moment.tzinfo else moment)
        except OverflowError:
            raise Unfit(cell, "is out of range in the job's time zone") from None


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"].lower() == "pm" else 0)
    offset = "Z" if (clock["offset"] or "").isalpha() else clock["offset"] or ""
    return time.fromisoformat(f"{hour:02}:{clock['minute']}:{clock['second'] or '00'}.{clock['fraction'] or 0}{offset}")


def _days(text: str, *, year_first: bool) -> dict[str, date]:
    """The day that `text` means in each order. One that has only one spelling is the same in all."""
    if compact := _COMPACT_DAY.fullmatch(text):
        digits = compact[1]
        # With the year last, its century would stand where the month does here, and there is no month 19 or 20.
        if day := _day("ymd", (digits[:4], digits[4:6], digits[6:])):
            return dict.fromkeys(ORDERS, day)
        parts: Sequence[str] = (digits[:2], digits[2:4], digits[4:])
    elif found := _DAY.fullmatch(text):
        parts = found.groups()
    else:
        return {}
    days = {order: day for order in ORDERS if (day := _day(order, parts))}
    named = not (parts[0].isdigit() and parts[1].isdigit())
    if (
        named and "dmy" in days and not (year_first and "ymd" in days)
    ):  # 05-Jan-24, as spreadsheets and Oracle write it.
        return dict.fromkeys(ORDERS, days["dmy"])
    return dict.fromkeys(ORDERS, *days.values()) if len(days) == 1 and (named or len(parts[0]) == 4) else days


def _day(order: str, parts: Sequence[str]) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    with suppress(ValueError):
        if len(year) in (2, 4) and len(day) <= 2:
            century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
            return date(century + int(year), _MONTH_NUMBERS.get(month.lower()) or int(month), int(day))
    return None
