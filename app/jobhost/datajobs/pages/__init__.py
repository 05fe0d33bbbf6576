"""The pages for connections, calendars and loaded files."""

from collections.abc import Iterator

import sqlalchemy as sa

from jobhost.datajobs.loads import count_unknown
from jobhost.datajobs.pages import calendars, connections, loads
from jobhost.web import Link, Notice, Section, url, visitor

BLUEPRINTS = [connections.pages, calendars.pages, loads.pages]


def layout(connection: sa.Connection) -> Iterator[Section | Notice]:
    unknown = count_unknown(connection)
    links = [
        Link("Calendars", url("calendars.overview"), "calendar-days"),
        Link("Loaded files", url("loads.overview"), "file-check", unknown, "warn"),
    ]
    if visitor().is_admin:
        links.insert(0, Link("Connections", url("connections.overview"), "plug"))
    yield Section("Data", links)
    if unknown:
        yield Notice("warn", "An import waits for you.", "Under Loaded files, say whether its file reached the table.")
