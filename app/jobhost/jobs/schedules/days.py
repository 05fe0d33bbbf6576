"""The days on which a schedule in days, weekdays, weeks or months runs."""

from calendar import monthrange
from datetime import date
from typing import get_args

from jobhost.jobs.schedules.schedule import WEEKDAYS, Nth, Schedule


def period_of(schedule: Schedule, day: date) -> int:
    """The number of the day, weekday, week or month that `day` lies in."""
    weeks, weekday = divmod(day.toordinal() - 1, 7)
    match schedule.unit:
        case "weekdays":
            return 5 * weeks + min(weekday, 5)
        case "weeks":
            return weeks
        case "months":
            return 12 * day.year + day.month
    return day.toordinal()


def is_chosen(schedule: Schedule, day: date) -> bool:
    """Whether `day` is one that the schedule names within its period."""
    match schedule.unit:
        case "weekdays":
            return day.weekday() < 5
        case "weeks":
            return WEEKDAYS[day.weekday()] in (schedule.on or ("monday",))
        case "months":
            return _is_chosen_in_month(schedule, day, monthrange(day.year, day.month)[1])
    return True


def _is_chosen_in_month(schedule: Schedule, day: date, last: int) -> bool:
    if schedule.nth is None:
        return day.day == (last if schedule.day == "last" else min(schedule.day or 1, last))
    if WEEKDAYS[day.weekday()] not in schedule.on:
        return False
    return day.day + 7 > last if schedule.nth == "last" else (day.day - 1) // 7 == get_args(Nth).index(schedule.nth)
