"""Adding, changing and finding checks."""

import secrets
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from flask import current_app

from jobhost.alerts import projects
from jobhost.checks import definition, ledger
from jobhost.checks.definition import Definition
from jobhost.checks.login import authorization
from jobhost.checks.models import TOPIC, checks
from jobhost.db import insert_new, now, storable, wake
from jobhost.problems import Invalid, Misconfigured, NotFound

NO_CERTIFICATE = {"certificate_host": None, "certificate_expires_at": None, "certificate_warned": False}


def save(connection: sa.Connection, name: str, given: Definition) -> Any:
    """A check that is changed keeps its state, so that its owners still hear when an outage ends."""
    _check_references(connection, given)
    at = now()
    described = {
        "kind": given.kind,
        "project": given.project,
        "definition": given.model_dump_json(exclude_defaults=True),
    }
    if lookup(connection, name) is None:
        new = {"name": name, "created_at": at, "state": "unknown", "state_since": at, "recent": []}
        blank = {"revision": 0, "paused": False, "streak": 0, "certificate_warned": False}
        pings = {"ping_token": secrets.token_hex(16), "ping_due_at": given.ping_deadline(at)}
        connection.execute(insert_new(connection, checks), described | new | blank | pings)
        wake(connection, TOPIC)
    row = find(connection, name, lock=True)
    if row.definition != described["definition"]:
        last_ping = max(row.checked_at or row.created_at, row.state_since) if row.kind == "heartbeat" else at
        awaited = not row.paused and row.state != "down"
        due = given.ping_deadline(last_ping) if awaited else None
        forgotten = {} if _site(given) == _site(definition.read(row.definition)) else NO_CERTIFICATE
        _revise(connection, row, **described, **forgotten, ping_due_at=due)
    return find(connection, name)


def set_paused(connection: sa.Connection, name: str, paused: bool) -> None:
    row, at = find(connection, name, lock=True), now()
    if row.paused != paused:
        ledger.end_incident(connection, row.id, at)
        due = None if paused else definition.read(row.definition).ping_deadline(at)
        _revise(connection, row, paused=paused, state="unknown", state_since=at, reason=None, ping_due_at=due)


def delete(connection: sa.Connection, name: str) -> None:
    connection.execute(checks.delete().where(checks.c.id == find(connection, name).id))
    wake(connection, TOPIC)


def lookup(connection: sa.Connection, name: str, *, lock: bool = False) -> Any:
    this = checks.select().where(checks.c.name == storable(name))
    return connection.execute(this.with_for_update() if lock else this).first()


def find(connection: sa.Connection, name: str, *, lock: bool = False) -> Any:
    if row := lookup(connection, name, lock=lock):
        return row
    raise NotFound("There is no such check.")


def _site(check: Definition) -> tuple[str, list[str]]:
    """Another site's certificate is no renewal of this one's."""
    return urlsplit(check.url or "").netloc, check.addresses


def _revise(connection: sa.Connection, row: Any, **values: Any) -> None:
    connection.execute(
        checks.update().where(checks.c.id == row.id).values(revision=row.revision + 1, streak=0, **values)
    )
    wake(connection, TOPIC)


def _check_references(connection: sa.Connection, given: Definition) -> None:
    if given.project and not projects.lookup(connection, given.project):
        raise Invalid({"project": f"there is no project named {given.project}"})
    try:
        authorization(given, current_app.config)
    except Misconfigured as fault:
        raise Invalid({"login": str(fault)}) from None
