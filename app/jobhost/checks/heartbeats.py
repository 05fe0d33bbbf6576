"""Heartbeats: an outside job requests its ping URL, and silence is a failure."""

from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response

from jobhost.alerts.addresses import public_url
from jobhost.checks import ledger
from jobhost.checks.models import checks
from jobhost.checks.result import Result
from jobhost.db import Database, Prepared, now, storable
from jobhost.host import current_host
from jobhost.problems import NotFound
from jobhost.web.formats import moment

routes = Blueprint("heartbeats", __name__)

_late = sa.select(*checks.c["id", "revision", "ping_due_at"]).where(checks.c.ping_due_at < sa.bindparam("now"))
_any_late = Prepared(_late.limit(1))
_lock_late = Prepared(_late.order_by(checks.c.id).limit(500).with_for_update())
_by_token = Prepared(
    sa.select(checks.c.id, checks.c.revision)
    .where(checks.c.ping_token == sa.bindparam("token"), checks.c.kind == "heartbeat")
    .with_for_update()
)


def ping_url(row: Any) -> str | None:
    return f"{public_url()}/ping/{row.ping_token}" if row.kind == "heartbeat" else None


@routes.route("/ping/<token>", methods=["GET", "POST"])
@routes.route("/ping/<token>/fail", methods=["GET", "POST"], defaults={"status": 1})
@routes.route("/ping/<token>/<int(max=255):status>", methods=["GET", "POST"])
def ping(token: str, status: int = 0) -> Response:
    host = current_host()
    host.check_schema()
    with host.database.write() as connection:
        found = _by_token.run(connection, token=storable(token))
        if not found:
            raise NotFound("No heartbeat has this URL.")
        fault = f"The job reported a failure, with the status {status}." if status else None
        ledger.record(connection, [Result(found[0].id, found[0].revision, now(), fault)])
    return Response("OK\n", content_type="text/plain", headers={"Cache-Control": "no-store"})


def record_silence(database: Database) -> None:
    with database.read() as connection:
        if not _any_late.run(connection, now=now()):
            return
    with database.write() as connection:
        late, at = _lock_late.run(connection, now=now()), now()
        missed = [Result(row.id, row.revision, at, f"No ping came by {moment(row.ping_due_at)}.") for row in late]
        ledger.record(connection, missed)
