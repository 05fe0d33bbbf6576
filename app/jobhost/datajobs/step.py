"""What the models of all steps share: a calendar, and texts in which placeholders stand."""

import codecs
from abc import abstractmethod
from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from jobhost.datajobs.dates import calendars, patterns, placeholders
from jobhost.datajobs.runs import StepRun
from jobhost.db import storable
from jobhost.fields import Input, Label, Line
from jobhost.host import current_host
from jobhost.problems import Invalid
from jobhost.settings.connections import Connection, find_connection

# What Windows writes under these names holds characters that the strict codecs refuse.
_SUPERSETS = {"big5": "cp950", "gb2312": "gb18030", "gbk": "gb18030"}


def _plain_text(text: str) -> str:
    if storable(text) != text:
        raise ValueError("must not hold NUL or half of a surrogate pair")
    return text


def _text_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"{name!r} is not an encoding; use a name such as utf-8, cp1252 or big5") from None
    return name


def codec(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return _SUPERSETS.get(name, name)


def _delimiter(text: str) -> str:
    character = "\t" if text in ("tab", r"\t") else text
    if len(character) != 1 or character in '"\r\n\0':
        raise ValueError("must be `tab`, or one character other than a quote or a line break")
    return character


def _inside(path: str) -> str:
    if ".." in path.replace("\\", "/").split("/"):
        raise ValueError("must stay inside the connection's folder, so it cannot hold `..`")
    return path


Text = Annotated[str, StringConstraints(max_length=200_000), AfterValidator(_plain_text)]
Sql = Annotated[Text, StringConstraints(min_length=1)]
RemotePath = Annotated[Line, StringConstraints(min_length=1), AfterValidator(_inside)]
Encoding = Annotated[Label, AfterValidator(_text_encoding)]
Delimiter = Annotated[str, AfterValidator(_delimiter)]


class Step(Input):
    calendar: Label | None = Field(
        default=None, description="A country such as CN, a market such as XNYS, `weekdays`, or a custom calendar."
    )
    date_format: Annotated[Label, AfterValidator(patterns.check)] | None = Field(
        default=None, description="The .NET pattern of placeholders that have none. The default is yyyy/MM/dd."
    )

    @abstractmethod
    def texts(self) -> dict[str, str]:
        """The texts that may hold placeholders, by their fields' dotted paths."""

    def preview(self, moment: datetime) -> dict[str, str]:
        """`texts`, as a run scheduled for `moment`, in the job's zone, would expand them."""
        calendar = calendars.find(self.calendar) if self.calendar else None
        return {
            field: placeholders.expand(text, moment, calendar, self.date_format) for field, text in self.texts().items()
        }

    @model_validator(mode="after")
    def _check_placeholders(self) -> Self:
        for field, text in self.texts().items():
            try:
                placeholders.check(text, has_calendar=bool(self.calendar))
            except ValueError as error:
                raise Invalid({field: str(error)}) from None
        return self


def connection_named(name: str) -> Connection:
    return find_connection(current_host().app.config, name)


def expand(run: StepRun, text: str, *, calendar: str | None = None, date_format: str | None = None) -> str:
    """`text` with its placeholders filled in for this run."""
    return placeholders.expand(text, run.scheduled_for, calendars.find(calendar) if calendar else None, date_format)
