"""A schedule in plain words."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time
from zoneinfo import ZoneInfo

from jobhost.jobs.schedules.cron import Cron
from jobhost.jobs.schedules.schedule import CALENDAR_UNITS, SECONDS_IN, Schedule


def in_words(schedule: Schedule | None, zone: ZoneInfo) -> str:
    text = ", ".join(_clauses(schedule, zone)) if schedule else "on demand"
    return text[0].upper() + text[1:]


def _clauses(schedule: Schedule, zone: ZoneInfo) -> Iterator[str]:
    if schedule.at:
        yield f"once on {_moment(schedule.at, zone)}"
    elif schedule.after_start is not None:
        yield f"{_span(schedule.after_start)} after each start" if schedule.after_start else "at each start"
    if schedule.repeats:
        text = str(Cron(schedule.cron)) if schedule.cron else " ".join(_repetition(schedule))
        yield ("then " if schedule.at or schedule.after_start is not None else "") + text[0].lower() + text[1:]
    if schedule.between:
        yield f"between {_listed(map(clock_time, schedule.between))}"
    if schedule.except_on:
        yield f"except on {_listed(map(str.title, schedule.except_on))}"
    if schedule.working_days_only:
        yield "on working days only"
    if schedule.starts_at:
        yield f"from {_moment(schedule.starts_at, zone)}"
    if schedule.delay:
        yield f"after a delay of {_span(schedule.delay)}"


def _repetition(schedule: Schedule) -> Iterator[str]:
    count, weekdays = schedule.every or 1, _listed(map(str.title, schedule.on)) or "Monday"
    period = _span(count, ("hours", "minutes")) if schedule.unit == "seconds" else _counted(count, schedule.unit)
    yield f"every {period.removeprefix('1 ')}"
    if schedule.minute is not None:
        yield f"at minute {schedule.minute}"
    if schedule.unit == "weeks":
        yield f"on {weekdays}"
    elif schedule.nth:
        yield f"on the {schedule.nth} {weekdays}"
    elif schedule.unit == "months":
        yield "on the last day" if schedule.day == "last" else f"on day {schedule.day or 1}"
    if schedule.unit in CALENDAR_UNITS:
        yield f"at {_listed(map(clock_time, schedule.times or [time.min]))}"


def clock_time(value: time) -> str:
    return value.isoformat("seconds" if value.second else "minutes")


def _moment(value: datetime, zone: ZoneInfo) -> str:
    local = value.astimezone(zone)
    return f"{local:%Y-%m-%d} at {clock_time(local.time())}"


def _span(seconds: int, units: Iterable[str] = ("days", "hours", "minutes")) -> str:
    unit = next((unit for unit in units if seconds % SECONDS_IN[unit] == 0), "seconds")
    return _counted(seconds // SECONDS_IN[unit], unit)


def _counted(count: int, unit: str) -> str:
    return f"{count} {unit.removesuffix('s') if count == 1 else unit}"


def _listed(items: Iterable[str]) -> str:
    return " and ".join(", ".join(items).rsplit(", ", 1))
