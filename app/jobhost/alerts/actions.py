"""What an operator does about an alert."""

from datetime import timedelta

import sqlalchemy as sa
from pydantic import Field

from jobhost.alerts import evidence
from jobhost.alerts.alerter import Alert, address, current_alerter
from jobhost.alerts.models import TOPIC, addressees, alerts, snoozes
from jobhost.db import insert_new, now, wake
from jobhost.fields import Input
from jobhost.problems import Conflict


class Snooze(Input):
    duration: float = Field(default=3600, ge=0, le=90 * 86400, description="In seconds. 0 ends the snooze.")


def snooze(connection: sa.Connection, alert_id: int, wish: Snooze) -> None:
    """Hold back alerts about the same thing. What gathers meanwhile is sent afterwards, as one digest."""
    about, until = evidence.find(connection, alert_id).about, now() + timedelta(seconds=wish.duration)
    connection.execute(insert_new(connection, snoozes), {"about": about, "until": until})
    connection.execute(snoozes.update().where(snoozes.c.about == about).values(until=until))
    wake(connection, TOPIC)


def retry(connection: sa.Connection, alert_id: int) -> None:
    """Send it to those of its project's present owners whom it has not reached."""
    connection.execute(sa.select(alerts.c.id).where(alerts.c.id == alert_id).with_for_update())
    project = evidence.find(connection, alert_id).project
    routes = [each for each in evidence.routes(connection, [alert_id])[alert_id] if not each.superseded]
    failed = [each.id for each in routes if each.state == "failed"]
    covered = {each.recipient for each in routes if each.state != "failed"}
    missed = [owner for owner in current_alerter().owners(connection, project) if owner not in covered]
    if not missed and not (failed and covered):
        raise Conflict("There is no owner whom this alert has missed.")
    connection.execute(addressees.update().where(addressees.c.id.in_(failed)).values(superseded=True))
    address(connection, alert_id, missed)


def send_test(connection: sa.Connection, project: str) -> int:
    detail = "An admin sent this, to see that the project's alerts arrive."
    alert = Alert(f"project:{project}", "warning", "Test alert", detail, f"/projects/{project}", project)
    return current_alerter().tell(connection, alert)
