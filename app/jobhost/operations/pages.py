from collections.abc import Iterator

import sqlalchemy as sa
from flask import Blueprint

from jobhost.host import current_host
from jobhost.operations import activity, attention, readings
from jobhost.web import Link, Section, render, url

pages = Blueprint("operations", __name__)


def layout(_connection: sa.Connection) -> Iterator[Section]:
    yield Section("", [Link("Overview", url("operations.overview"), "layout-dashboard")])


@pages.get("/overview")
def overview() -> str:
    with current_host().database.read() as connection:
        taken = readings.take(connection)
        shown = {
            "concerns": attention.concerns(connection, taken),
            "live": activity.live(connection),
            "day": activity.last_day(connection),
        }
    return render("operations/templates/overview.html", readings=taken, **shown)
