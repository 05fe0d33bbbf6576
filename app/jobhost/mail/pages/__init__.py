"""The outbox's pages."""

from collections.abc import Iterator

import sqlalchemy as sa

from jobhost.host import current_host
from jobhost.mail import search, states
from jobhost.mail.pages import compose, lists, message  # noqa: F401  (They add their routes.)
from jobhost.mail.pages.blueprint import pages
from jobhost.web import Link, Notice, Section, url, visitor
from jobhost.web.formats import moment

__all__ = ["layout", "pages"]


def layout(connection: sa.Connection) -> Iterator[Section | Notice]:
    totals = search.totals(connection)
    links = [
        Link(each.title, url(f"mail.{each.endpoint}"), each.icon, totals[state], "bad" if state == "failed" else "info")
        for state, each in lists.LISTS.items()
        if state
    ]
    links.append(Link("All mail", url("mail.everything"), "search"))
    if visitor().is_admin:
        links.append(Link("Compose", url("mail.compose"), "square-pen"))
    yield Section("Mail", links)

    settings, status = current_host().settings, states.status(connection)
    if not settings.smtp_url and not settings.trial:
        yield Notice("warn", "No relay is set.", "Mail waits in the queue until JOBHOST_SMTP_URL names one.")
    elif status.fault and not status.paused:
        yield Notice("bad", f"Mail has been waiting for the relay since {moment(status.fault_since)}.", status.fault)
    if status.paused:
        yield Notice("warn", "Sending is paused.", "Mail is still accepted, and waits in the queue.")
