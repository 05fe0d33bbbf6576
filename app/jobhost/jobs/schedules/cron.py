"""Cron expressions. cronsim reads them and picks the days; clock changes are the timetable's concern."""

from array import array
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import takewhile

from cronsim import CronSim, CronSimError

SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Cron:
    def __init__(self, expression: str) -> None:
        fields = SHORTHANDS.get(expression, expression).replace("?", "*").split()
        try:
            self._parsed = CronSim(" ".join(fields), datetime.min)  # noqa: DTZ901
        except CronSimError as error:
            raise ValueError(f"{error}. Write minute, hour, day, month and weekday, as in 30 2 * * 1-5") from None
        minute, hour, *days = fields[-5:]
        self._days = " ".join(["0", "0", *days])
        self.names_times_of_day = not (minute.startswith("*") or hour.startswith("*"))

    def seconds_of_day(self) -> Sequence[int]:
        parsed = self._parsed
        return _seconds_of_day(frozenset(parsed.hours), frozenset(parsed.minutes), frozenset(parsed.seconds))

    def runs_on(self, day: date) -> bool:
        return day.day in _days_of_month(self._days, day.year, day.month)

    def __str__(self) -> str:
        return self._parsed.explain()


@lru_cache(maxsize=128)
def _seconds_of_day(hours: frozenset[int], minutes: frozenset[int], seconds: frozenset[int]) -> Sequence[int]:
    return array("i", sorted(3600 * h + 60 * m + s for h in hours for m in minutes for s in seconds))


@lru_cache(maxsize=4096)
def _days_of_month(expression: str, year: int, month: int) -> frozenset[int]:
    midnights = CronSim(expression, datetime(year, month, 1) - timedelta(seconds=1))  # noqa: DTZ001
    return frozenset(each.day for each in takewhile(lambda each: (each.year, each.month) == (year, month), midnights))
