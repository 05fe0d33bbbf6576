"""Custom calendars: a built-in one, with holidays and working days added by an operator."""

import re
import time
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from jobhost.datajobs.dates.calendars import WEEKDAYS, built_in, rules
from jobhost.datajobs.models import calendars
from jobhost.db import Database, insert_new, now
from jobhost.fields import Input, Label, Line
from jobhost.host import Host
from jobhost.jobs import calendar_users, catalog_of, store
from jobhost.problems import Conflict, Invalid, NotFound

MOST_DAYS = 5000

_DAY = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[\s,;]+(.*))?")


def _from_lines(value: Any) -> Any:
    """A date on each line, which a note may follow."""
    if not isinstance(value, str):
        return value
    days = {}
    for number, line in enumerate(map(str.strip, value.splitlines()), 1):
        if not line:
            continue
        try:
            if not (found := _DAY.fullmatch(line)):
                raise ValueError
            days[date(*map(int, found.group(1, 2, 3)))] = found[4] or ""
        except ValueError:
            raise ValueError(f"line {number} does not start with a date such as 2025-12-24: {line[:40]}") from None
    return days


Days = Annotated[dict[date, Line], Field(max_length=MOST_DAYS), BeforeValidator(_from_lines)]


class CustomCalendar(Input):
    name: Annotated[Label, AfterValidator(str.lower)]
    base: Label = WEEKDAYS
    holidays: Days = {}
    working_days: Days = {}

    @field_validator("base")
    @classmethod
    def _is_built_in(cls, base: str) -> str:
        if not built_in(base):
            raise ValueError(f"must be a country such as CN, a market such as XNYS, or {WEEKDAYS}")
        return WEEKDAYS if base.lower() == WEEKDAYS else base.upper()

    @model_validator(mode="after")
    def _has_no_contradiction(self) -> Self:
        if both := self.holidays.keys() & self.working_days.keys():
            raise Invalid({"working_days": f"{min(both)} is also listed as a holiday"})
        return self


def create(host: Host, calendar: CustomCalendar) -> int:
    if not built_in(calendar.name) and calendar.name not in rules(host):
        with host.database.write() as connection:
            insert = insert_new(connection, calendars).values(**calendar.model_dump(mode="json"), changed_at=now())
            if calendar_id := connection.scalar(insert.returning(calendars.c.id)):
                return int(calendar_id)
    raise Invalid({"name": f"there is already a calendar named {calendar.name}"})


def change(host: Host, calendar: CustomCalendar) -> None:
    with host.database.write() as connection:
        update = calendars.update().where(calendars.c.name == calendar.name)
        connection.execute(update.values(**calendar.model_dump(mode="json"), changed_at=now()))
    calendar_users.replan(catalog_of(host), calendar.name, int(time.time()))


def delete(host: Host, calendar_id: int) -> None:
    catalog, name = catalog_of(host), get(host.database, calendar_id).name
    store.publish(catalog)
    with store.changing(catalog) as connection:
        if users := [row.name for row, _ in calendar_users.find(catalog, connection, name)]:
            raise Conflict(f"The calendar {name} is used by {', '.join(users):.500}. Change that first.")
        connection.execute(calendars.delete().where(calendars.c.id == calendar_id))


def get(database: Database, calendar_id: int) -> Any:
    with database.read() as connection:
        if row := connection.execute(calendars.select().where(calendars.c.id == calendar_id)).first():
            return row
    raise NotFound("There is no such calendar.")


def everything(database: Database) -> Sequence[Any]:
    with database.read() as connection:
        return connection.execute(calendars.select().order_by(calendars.c.name)).all()
