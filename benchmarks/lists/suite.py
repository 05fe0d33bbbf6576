"""Lists, searches and pages over HTTP, with a million messages stored. Each time is the median of five."""

import re
import statistics
import time
from collections.abc import Iterator

import sqlalchemy as sa

from benchmarks.figures import Figure
from benchmarks.scratch import scratch_installation
from tests.support.installation import PASSWORD, Client, Installation

MESSAGES = 1_000_000

NUMBERS = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {MESSAGES})"
STATE = f"CASE WHEN n > {MESSAGES - 100_000} THEN 'queued' WHEN n % 50 = 0 THEN 'failed' ELSE 'succeeded' END"
ADDRESS = "CASE WHEN n % 10 = 0 THEN 'ops' ELSE 'user' || (n * 7 % 200000) END || '@example.com'"
SUBJECT = "'your order ' || n || ' has shipped'"
TIME = {
    "SQLite": "strftime('%Y-%m-%d %H:%M:%f000', '2026-01-01', (n * 30) || ' seconds')",
    "PostgreSQL": "timestamptz '2026-01-01 00:00Z' + n * interval '30 seconds'",
}

GROUPS = {
    "Slowest list": [
        *("", "state=queued", "state=succeeded", "state=failed", "state=cancelled", "cursor=1000"),
        *("tag=receipt", "tag=none", "since=2026-02-01&until=2026-02-02", "state=failed&until=2026-03-01"),
    ],
    "Slowest search for an address": [
        *(
            "to=user7@example.com",
            "to=ops@example.com",
            "to=nobody@example.com",
            "to=ops@example.com&state=failed",
            "to=user19999",
            "to=user1",
            "to=u",
        ),
    ],
    "Slowest search for text in the subject": ["q=order", "q=order+17+has", "q=nothing+like+it"],
}


def fill(installation: Installation, database: str) -> None:
    at = TIME[database]
    inserts = {
        "messages (id, state, search_text, created_at, finished_at, priority, sender, subject, message_id, extensions,"
        " size, sha256)": f"n, {STATE}, {SUBJECT} || '\n' || {ADDRESS}, {at}, {at}, 1, 'shop@example.com', {SUBJECT},"
        " '<0123456789abcdef0123456789abcdef@example.com>', '', 8000, :hash FROM numbers",
        "message_recipients (message, position, kind, address, folded, state)": f"n, 0, 'to', {ADDRESS}, {ADDRESS},"
        f" replace({STATE}, 'succeeded', 'accepted') FROM numbers",
        "message_tags (message, tag)": "n, 'receipt' FROM numbers WHERE n % 4 = 0",
        "mail_queue (message, priority, due_at, waiting_since, failures, stalls)": f"n, 1, {at}, {at}, 0, 0"
        f" FROM numbers WHERE {STATE} = 'queued'",
    }
    for table, rows in inserts.items():
        with installation.database.write() as connection:
            connection.execute(sa.text(f"{NUMBERS} INSERT INTO jobhost_{table} SELECT {rows}"), {"hash": bytes(32)})
    if database == "PostgreSQL":  # As autovacuum would have.
        with installation.database.backend.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def signed_in(installation: Installation, url: str) -> Client:
    installation.add_user("admin")
    client = Client(url)
    token = re.search(r'name="csrf_token" value="(\w+)"', client.get("/sign-in").text)[1]
    client.post("/sign-in", data={"csrf_token": token, "username": "admin", "password": PASSWORD})
    return client


def milliseconds(client: Client, path: str) -> float:
    times = []
    for _ in range(5):
        began = time.perf_counter()
        assert client.get(path, allow_redirects=False).status_code == 200, path
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def as_page(query: str) -> str:
    state = re.search(r"state=(\w+)", query)
    name = state[1].replace("queued", "queue") if state else "all"
    return f"/mail/{name}?{re.sub(r'&?state=[a-z]+', '', query)}"


def as_call(query: str) -> str:
    return "/messages?" + re.sub(r"2026-\d\d-\d\d", r"\g<0>T00:00:00Z", query)


def measure() -> Iterator[Figure]:
    for database in TIME:
        with scratch_installation(database) as installation:
            fill(installation, database)
            server = installation.gunicorn()
            ways = ((installation.api(server), as_call), (signed_in(installation, server.url), as_page))
            for title, queries in GROUPS.items():
                times = {path(each): milliseconds(client, path(each)) for each in queries for client, path in ways}
                slowest = max(times, key=times.get)
                yield Figure(
                    f"{title}, {database} (`{slowest}`)",
                    times[slowest],
                    "ms",
                    under=None if "subject" in title else 100,
                )
