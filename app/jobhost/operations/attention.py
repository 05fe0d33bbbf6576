"""What needs a person, worst first. The banners of every page, such as a relay that is down, are not repeated."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from jobhost.alerts.models import alerts, troubles
from jobhost.alerts.run_watch import FAILING
from jobhost.db import now, tallies
from jobhost.errors.models import groups
from jobhost.jobs.catalog import current_catalog
from jobhost.jobs.models import jobs
from jobhost.operations.activity import DAY
from jobhost.operations.readings import Readings
from jobhost.problems import Invalid
from jobhost.web import url
from jobhost.web.formats import plural
from jobhost.web.layout import Tone

MOST_OF_A_KIND = 5
SLOW_MAIL = timedelta(minutes=10)


class Concern(NamedTuple):
    tone: Tone
    title: str
    link: str
    detail: str = ""
    since: datetime | None = None


def concerns(connection: sa.Connection, readings: Readings) -> list[Concern]:
    areas = (_host, _checks, _alerts, _jobs, _mail, _errors, _parked)
    found = [concern for area in areas for concern in area(connection, readings)]
    return sorted(found, key=lambda concern: concern.tone != "bad")


def _few(found: list[Concern], noun: str, link: str) -> list[Concern]:
    if len(found) <= MOST_OF_A_KIND:
        return found
    return [*found[: MOST_OF_A_KIND - 1], Concern(found[-1].tone, f"{len(found) - MOST_OF_A_KIND + 1:,} {noun}", link)]


def _host(_connection: sa.Connection, readings: Readings) -> Iterator[Concern]:
    page = url("host.overview")
    if not readings.processes:
        yield Concern("bad", "No process is running a host", page, "Nothing is sent or run until one does.")
    failing = [Concern("bad", f"The service {name} is failing", page) for name in readings.failing_services]
    yield from _few(failing, "more services are failing", page)


def _checks(_connection: sa.Connection, readings: Readings) -> list[Concern]:
    down = [
        Concern("bad", f"{each.name} is down", url("checks.check", name=each.name), each.reason, each.state_since)
        for each in readings.checks
        if each.state == "down"
    ]
    return _few(down, "more checks are down", url("checks.overview"))


def _alerts(_connection: sa.Connection, readings: Readings) -> Iterator[Concern]:
    if count := readings.failed_alerts:
        yield Concern("bad", f"{plural(count, 'alert')} could not be delivered", url("alerts.overview", state="failed"))


def _jobs(connection: sa.Connection, _readings: Readings) -> list[Concern]:
    catalog, found = current_catalog(), []
    latest = sa.select(alerts.c.title).where(alerts.c.about == troubles.c.about).order_by(alerts.c.id.desc()).limit(1)
    active = (
        sa.select(jobs, troubles.c.announced_at, latest.label("alert"))
        .outerjoin(troubles, troubles.c.about == FAILING + jobs.c.name)
        .where(~jobs.c.retired, ~jobs.c.paused)
    )
    for job in connection.execute(active.order_by(jobs.c.name)):
        if isinstance(fault := catalog.read(job.definition), Invalid):
            title, detail = f"The job {job.name} is broken", str(fault)
        elif job.announced_at:
            title, detail = job.alert or f"The job {job.name} is failing", ""
        elif job.overdue:
            title, detail = f"The job {job.name} has fallen behind", ""
        else:
            continue
        found.append(Concern("bad", title, url("jobs.show", name=job.name), detail, job.announced_at))
    return _few(found, "more jobs are in trouble", url("jobs.overview"))


def _mail(connection: sa.Connection, readings: Readings) -> Iterator[Concern]:
    since = readings.mail_due_since
    if since and now() - since > SLOW_MAIL:
        yield Concern("warn", "Mail that is due has not left", url("mail.queue"), since=since)
    if failed := tallies.totals(connection, int(time.time()) - DAY).get("mail failed"):
        yield Concern("warn", f"{plural(failed, 'mail')} failed in the last 24 hours", url("mail.failed"))


def _errors(connection: sa.Connection, _readings: Readings) -> list[Concern]:
    recent = groups.c.state == "open", groups.c.last_seen > now() - timedelta(days=1)
    count = connection.execute(sa.select(sa.func.count()).where(*recent)).scalar_one()
    title = f"{plural(count, 'open error')} occurred in the last 24 hours"
    return [Concern("warn", title, url("errors.overview"))] if count else []


def _parked(_connection: sa.Connection, readings: Readings) -> Iterator[Concern]:
    if count := readings.parked_messages:
        yield Concern("warn", f"{plural(count, 'message')} from RabbitMQ parked", url("cache.parked_list"))
    if count := readings.parked_errors:
        yield Concern("warn", f"{plural(count, 'error report')} from Redis parked", url("errors.parked_entries"))
