"""Which days are working days: by a country, a market, a custom calendar or the user's own rule."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from jobhost.datajobs.models import calendars
from jobhost.host import Host, current_host
from jobhost.problems import Invalid, Misconfigured

if TYPE_CHECKING:
    from holidays import HolidayBase

WEEKDAYS = "weekdays"
RULES = "jobhost.calendars"
LONGEST_BREAK = 366

Rule = Callable[[date], bool]


@dataclass(frozen=True)
class Calendar:
    name: str
    is_working_day: Rule

    def business_date(self, day: date, offset: int = 0) -> date:
        """The last working day up to `day`, moved by `offset` working days."""
        if not self.is_working_day(day):
            day = self._next(day, -1)
        for _ in range(abs(offset)):
            day = self._next(day, 1 if offset > 0 else -1)
        return day

    def _next(self, day: date, direction: int) -> date:
        for distance in range(1, LONGEST_BREAK + 1):
            if self.is_working_day(candidate := day + timedelta(distance * direction)):
                return candidate
        raise Invalid({"calendar": f"{self.name} has no working day within a year of {day}"})


def rules(host: Host) -> dict[str, Rule]:
    """The calendars defined in code, by lower-case name."""
    found: dict[str, Rule] = host.app.extensions.setdefault(RULES, {})
    return found


def add_rule(host: Host, name: str, is_working_day: Rule) -> None:
    if not callable(is_working_day):
        raise Misconfigured("host.calendar() takes a name, and a function that says whether a date is a working day.")
    if name.lower() in rules(host):
        raise Misconfigured(f"Two calendars are named {name}.")
    rules(host)[name.lower()] = is_working_day


def find(name: str) -> Calendar:
    """The user's own names come first, so that a market added to `holidays` cannot change their dates."""
    host = current_host()
    if rule := rules(host).get(name.lower()) or _custom(host, name) or built_in(name):
        return Calendar(name, rule)
    advice = f"use a country such as CN, a market such as XNYS, {WEEKDAYS}, or a custom calendar"
    raise Invalid({"calendar": f"there is no calendar named {name}; {advice}"})


def built_in(name: str) -> Rule | None:
    if name.lower() == WEEKDAYS:
        return lambda day: day.weekday() < 5
    code, _, region = name.upper().partition("-")
    if code not in _public_codes() or (region and region not in _public(code).subdivisions):
        return None
    return lambda day: day in _public_working_days(code, region or None, day.year)


def _custom(host: Host, name: str) -> Rule | None:
    with host.database.read() as connection:
        row = connection.execute(calendars.select().where(calendars.c.name == name.lower())).first()
    if row is None:
        return None
    base = built_in(row.base)
    if base is None:
        raise Invalid({"calendar": f"{name} is based on {row.base}, which the holidays package no longer has"})
    return lambda day: str(day) in row.working_days or (str(day) not in row.holidays and base(day))


@cache
def _public_codes() -> frozenset[str]:
    from holidays.registry import EntityLoader

    return frozenset([*EntityLoader.get_country_codes(), *EntityLoader.get_financial_codes()])


def _public(code: str, **options: Any) -> "HolidayBase":
    import holidays

    found: HolidayBase = getattr(holidays, code)(**options)
    return found


@lru_cache(maxsize=64)
def _public_working_days(code: str, region: str | None, year: int) -> frozenset[date]:
    # With its neighbours: a weekend in December can be worked in exchange for a holiday in January.
    public = _public(code, subdiv=region, years=range(year - 1, year + 2))
    if not public.start_year <= year <= public.end_year:
        raise Invalid({"calendar": f"the holidays of {code} are known from {public.start_year} to {public.end_year}"})
    days = (date(year, 1, 1) + timedelta(number) for number in range(366))
    return frozenset(day for day in days if public.is_working_day(day))
