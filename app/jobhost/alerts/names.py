"""What projects and checks share: a name that is fit for a path, and a section in `jobhost apply`'s file."""

from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sa

from jobhost.fields import Input
from jobhost.jobs.apply import Entries, Section, entry
from jobhost.jobs.job import check_name
from jobhost.problems import Invalid

Given = TypeVar("Given", bound=Input)


def checked(name: str) -> str:
    try:
        return check_name(name)
    except ValueError as error:
        raise Invalid({"name": str(error)}) from None


def section_of(model: type[Given], save: Callable[[sa.Connection, str, Given], object]) -> Section:
    def section(entries: Entries) -> Callable[[sa.Connection], None]:
        accepted = {}
        for name, fields in entries.items():
            with entry(name):
                accepted[checked(name)] = model.model_validate(fields)

        def write(connection: sa.Connection) -> None:
            for name, given in accepted.items():
                with entry(name):
                    save(connection, name, given)

        return write

    return section
