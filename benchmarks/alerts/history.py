"""A large installation: a million events in 100,000 groups, 200,000 alerts, and 2,000 checks with their history."""

import time
import zlib

import sqlalchemy as sa

from tests.support.installation import Installation

EVENTS, GROUPS, ALERTS, CHECKS, INCIDENTS = 1_000_000, 100_000, 200_000, 2000, 100_000
IN_A_DIGEST = 10

_AGO = {
    "SQLite": "strftime('%Y-%m-%d %H:%M:%f000', :now - ({}), 'unixepoch')",
    "PostgreSQL": "to_timestamp(:now - ({}))",
}
_BYTES = {"SQLite": "CAST(n AS BLOB)", "PostgreSQL": "int4send(n)"}


def fill(installation: Installation, database: str, event: bytes) -> None:
    """Everything is recent enough for the purge to leave it alone."""
    ago, key, hour = _AGO[database].format, _BYTES[database], int(time.time()) // 3600 * 3600
    raised, delivered = ago(f"({ALERTS} - n) * 2"), ago(f"({ALERTS // IN_A_DIGEST} - n) * {2 * IN_A_DIGEST}")
    recent = str([[hour + n, 20.5, 1] for n in range(60)])
    tables = {
        "projects (name, token, dsn_key, notify)": (20, "'project-' || n, 'token' || n, 'key' || n, '[]'"),
        "error_groups (project, fingerprint, title, place, state, count, first_seen, last_seen)": (
            GROUPS,
            f"1 + n % 19, {key}, 'LookupError: order ' || n || ' not found', 'shop.orders in pay',"
            f" CASE WHEN n % 10 = 0 THEN 'resolved' ELSE 'open' END, 10, {ago(86400)}, {ago('n * 7919 % 3600')}",
        ),
        "error_hours (error_group, hour, count)": (EVENTS, f"1 + (n - 1) / 10, {ago('n % 10 * 3600')}, 1"),
        "error_samples (error_group, slot, number, received_at, data)": (20, f"1, n - 1, n, {ago(0)}, :sample"),
        "alerts (created_at, project, about, level, title, detail, cause, lingers_until, leaves_by)": (
            ALERTS,
            f"{raised}, 'project-' || (1 + n % 19), 'error:' || (n / 2), 'problem', 'New error: order ' || n, '',"
            f" '/errors/1', {raised}, {raised}",
        ),
        "alert_deliveries (recipient, created_at, state, failures)": (
            ALERTS // IN_A_DIGEST,
            f"'chat', {delivered}, CASE WHEN n % 1000 = 0 THEN 'failed' ELSE 'succeeded' END, 0",
        ),
        "alert_addressees (alert, recipient, delivery, superseded)": (
            ALERTS,
            f"n, 'chat', 1 + (n - 1) / {IN_A_DIGEST}, false",
        ),
        "checks (name, kind, project, definition, revision, paused, created_at, state, state_since, streak,"
        " checked_at, recent, certificate_warned, ping_token)": (
            CHECKS,
            f"'site-' || n, 'http', 'project-' || (1 + n % 19), :check, 0, true, {ago(365 * 86400)}, 'up', {ago(0)},"
            f" 0, {ago(0)}, '{recent}', false, 'ping' || n",
        ),
        # The first check flaps: it has a twentieth of them.
        "check_incidents (check_id, began_at, ended_at, reason)": (
            INCIDENTS,
            f"CASE WHEN n % 20 = 0 THEN 1 ELSE 2 + n % {CHECKS - 1} END, {ago(f'({INCIDENTS} - n) * 70 + 60')},"
            f" {ago(f'({INCIDENTS} - n) * 70')}, 'The answer was 503.'",
        ),
        "check_rollups (check_id, span, start, passed, failed, seconds)": (
            CHECKS * 160,
            "1 + (n - 1) / 160, 3600, :now - n % 160 * 3600, 360, 0, 7.2",
        ),
    }
    values = {"now": hour, "sample": zlib.compress(event), "check": '{"url": "http://127.0.0.1/"}'}
    for table, (count, row) in tables.items():
        numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
        with installation.database.write() as connection:
            connection.execute(sa.text(f"{numbers} INSERT INTO jobhost_{table} SELECT {row} FROM numbers"), values)
    if database == "PostgreSQL":  # As autovacuum would have.
        with installation.database.backend.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
