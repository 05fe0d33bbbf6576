"""The one path into the database: an event is counted, sampled and alerted on in one transaction."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from flask import current_app
from werkzeug.exceptions import TooManyRequests

from jobhost.alerts import Alert, alerter_of
from jobhost.alerts.models import projects
from jobhost.db import Prepared, now, one_of, tally
from jobhost.db.group_commit import GroupCommit
from jobhost.errors.arrival import Arrival, read_sample
from jobhost.errors.event import Event, text
from jobhost.errors.models import groups, hours, quotas, receipts, samples
from jobhost.host import Host
from jobhost.settings.general import Rate

EXTENSION = "jobhost.errors"
SAMPLES_KEPT = 20
FRAMES_IN_AN_ALERT = 8


def _keyed(table: sa.Table, *columns: str) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[name] == sa.bindparam(f"its_{name}") for name in columns))


# Writers of one project take turns, so nothing below can race. The order rules out a deadlock.
_lock_projects = Prepared(
    sa.select(*projects.c["id", "name", "rate"])
    .where(one_of(projects.c.id))
    .order_by(projects.c.id)
    .with_for_update(key_share=True)
)
_find_quota = Prepared(quotas.select().where(_keyed(quotas, "project")))
_new_quota = Prepared(quotas.insert())
_set_quota = Prepared(quotas.update().where(_keyed(quotas, "project")))
_find_receipts = sa.select(receipts.c.key).where(receipts.c.key.in_(sa.bindparam("keys")))
_new_receipt = Prepared(receipts.insert())
_more = sa.bindparam("more", type_=sa.Integer)
_count_in_group = Prepared(
    groups.update()
    .where(_keyed(groups, "project", "fingerprint"))
    .values(count=groups.c.count + _more)
    .returning(groups.c.id, groups.c.state, groups.c.count.label("total"))
)
_new_group = Prepared(groups.insert().returning(groups.c.id, groups.c.state, groups.c.count.label("total")))
_count_in_hour = Prepared(
    hours.update().where(_keyed(hours, "error_group", "hour")).values(count=hours.c.count + _more).returning(hours.c.id)
)
_new_hour = Prepared(hours.insert())
_drop_sample = Prepared(samples.delete().where(_keyed(samples, "error_group", "slot")))
_new_sample = Prepared(samples.insert())


class Intake:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._alerter = alerter_of(host)
        self._commits = GroupCommit(host.database, self.store)
        host.app.extensions[EXTENSION] = self

    def submit(self, arrival: Arrival) -> None:
        """Return once it is on disk."""
        if refused_until := self._commits.submit(arrival):
            wait = max(1, math.ceil((refused_until - now()).total_seconds()))
            raise TooManyRequests("This project has reported more errors than its rate allows.", retry_after=wait)

    def store(self, connection: sa.Connection, arrivals: Sequence[Arrival]) -> list[datetime | None]:
        """For each that is past its project's rate, when the project may report again."""
        at = now()
        refusals: list[datetime | None] = [None] * len(arrivals)
        locked = _lock_projects.run(connection, ids={each.project for each in arrivals})
        known, new_receipts, new_samples = (
            received(connection, [each.receipt for each in arrivals if each.receipt]),
            [],
            [],
        )
        for project in locked:
            quota = _Quota(connection, project.id, Rate(project.rate or str(self._host.settings.error_rate)), at)
            by_group: dict[bytes, list[Arrival]] = defaultdict(list)
            for position, arrival in enumerate(arrivals):
                if arrival.project != project.id or arrival.receipt in known:
                    continue
                if arrival.counts_towards_rate and not quota.take():
                    refusals[position] = quota.ends_at
                    continue
                if arrival.receipt:
                    known.add(arrival.receipt)
                    new_receipts.append({"key": arrival.receipt, "received_at": at})
                by_group[arrival.fingerprint].append(arrival)
            quota.save()
            for alike in by_group.values():
                new_samples += _samples_of(self._add_to_group(connection, project, alike, at), alike, at)
        _new_receipt.run_many(connection, new_receipts)
        _drop_sample.run_many(
            connection, [{"its_error_group": row["error_group"], "its_slot": row["slot"]} for row in new_samples]
        )
        _new_sample.run_many(connection, new_samples)
        return refusals

    def _add_to_group(self, connection: sa.Connection, project: Any, alike: Sequence[Arrival], at: datetime) -> Any:
        first, more, news = alike[0], len(alike), None
        key = {"project": project.id, "fingerprint": first.fingerprint}
        found = _count_in_group.run(connection, **{f"its_{name}": key[name] for name in key}, more=more, last_seen=at)
        if not found:
            news, names = "New error", {"title": first.title, "place": first.place}
            found = _new_group.run(connection, **key, **names, state="open", count=more, first_seen=at, last_seen=at)
        [group] = found
        if group.state == "resolved":
            news = "Error is back"
            connection.execute(groups.update().where(groups.c.id == group.id).values(state="open"))
        hour = at.replace(minute=0, second=0, microsecond=0)
        if not _count_in_hour.run(connection, its_error_group=group.id, its_hour=hour, more=more):
            _new_hour.run(connection, error_group=group.id, hour=hour, count=more)
        tally(connection, "errors reported", more)
        if news:
            title, detail = f"{news}: {first.title}", _describe(read_sample(first.sample))
            alert = Alert(about(group.id), "problem", title, detail, f"/errors/{group.id}", project.name)
            self._alerter.tell(connection, alert)
        return group


class _Quota:
    """A project's allowance for the period that began with its first event."""

    def __init__(self, connection: sa.Connection, project: int, rate: Rate, at: datetime) -> None:
        self._connection, self._project, self._most = connection, project, rate.count
        self.ends_at, self._used, self._changed = at + timedelta(seconds=rate.seconds), 0, False
        stored = _find_quota.run(connection, its_project=project)
        if not stored:
            _new_quota.run(connection, project=project, ends_at=at, used=0)
        elif at < stored[0].ends_at <= self.ends_at:
            self.ends_at, self._used = stored[0].ends_at, stored[0].used

    def take(self) -> bool:
        if self._used >= self._most:
            return False
        self._used, self._changed = self._used + 1, True
        return True

    def save(self) -> None:
        if self._changed:
            _set_quota.run(self._connection, its_project=self._project, ends_at=self.ends_at, used=self._used)


def about(group_id: int) -> str:
    return f"error:{group_id}"


def received(connection: sa.Connection, keys: Sequence[bytes]) -> set[bytes]:
    """Those of these receipts whose events have been counted."""
    return set(connection.scalars(_find_receipts, {"keys": keys})) if keys else set()


def current_intake() -> Intake:
    intake: Intake = current_app.extensions[EXTENSION]
    return intake


def _samples_of(group: Any, alike: Sequence[Arrival], at: datetime) -> list[dict[str, Any]]:
    by_slot = {
        0 if number == 1 else 1 + number % (SAMPLES_KEPT - 1): {"number": number, "data": arrival.sample}
        for number, arrival in enumerate(alike, group.total - len(alike) + 1)
    }
    return [{"error_group": group.id, "slot": slot, "received_at": at, **by_slot[slot]} for slot in by_slot]


def _describe(event: Event) -> str:
    facts = {
        "URL": text(event.part("request").get("url")),
        "Host": event["server_name"],
        "Environment": event["environment"],
        "Release": event["release"],
    }
    frames = event.main.frames[-FRAMES_IN_AN_ALERT:]
    trace = "\n".join(f"  {each.file}:{each['lineno']} in {each['function']}" for each in frames) or event["detail"]
    known = "\n".join(f"{name}: {value[:500]}" for name, value in facts.items() if value)
    return "\n\n".join(filter(None, [known, trace]))
