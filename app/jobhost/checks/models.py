from typing import Literal

import sqlalchemy as sa

from jobhost.alerts.models import owned_by
from jobhost.db import UtcTime, id_column, metadata

TOPIC = "checks"

State = Literal["up", "down", "unknown"]

checks = sa.Table(
    "jobhost_checks",
    metadata,
    id_column(),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("project", sa.Text),  # No foreign key: without its project, a check alerts ALERT_TO.
    sa.Column("definition", sa.Text, nullable=False),  # The body of the PUT.
    sa.Column("revision", sa.Integer, nullable=False),  # A result for an earlier one is dropped.
    sa.Column("paused", sa.Boolean, nullable=False),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("state_since", UtcTime, nullable=False),
    sa.Column("streak", sa.Integer, nullable=False),  # Results in a row that speak against the state.
    sa.Column("streak_since", UtcTime),
    sa.Column("reason", sa.Text),  # Of the latest failure.
    sa.Column("checked_at", UtcTime),
    sa.Column("recent", sa.JSON, nullable=False),  # [[Unix time, milliseconds or null, passed]], oldest first.
    sa.Column("certificate_host", sa.Text),
    sa.Column("certificate_expires_at", UtcTime),
    sa.Column("certificate_warned", sa.Boolean, nullable=False),
    sa.Column("ping_token", sa.Text, nullable=False, unique=True),
    sa.Column("ping_due_at", UtcTime, index=True),  # Set while a heartbeat's ping is awaited.
    sqlite_autoincrement=True,
)

incidents = sa.Table(
    "jobhost_check_incidents",
    metadata,
    id_column(),
    owned_by(checks, "check_id", index=True),
    sa.Column("began_at", UtcTime, nullable=False),
    sa.Column("ended_at", UtcTime),
    sa.Column("reason", sa.Text, nullable=False),
)

# Results are not kept one by one. Each is added to the row of its hour and to the row of its day.
rollups = sa.Table(
    "jobhost_check_rollups",
    metadata,
    id_column(),
    owned_by(checks, "check_id"),
    sa.Column("span", sa.Integer, nullable=False),  # In seconds.
    sa.Column("start", sa.BigInteger, nullable=False),  # In Unix seconds.
    sa.Column("passed", sa.Integer, nullable=False),
    sa.Column("failed", sa.Integer, nullable=False),
    sa.Column("seconds", sa.Float, nullable=False),  # Taken by those that passed, together.
    sa.UniqueConstraint("check_id", "span", "start"),
)
