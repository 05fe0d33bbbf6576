"""The time from an error to its alert at the relay."""

import time
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.scratch import scratch_installation
from tests.support.basics import until
from tests.support.installation import Client
from tests.support.relay import Relay


def time_to_the_relay(reporter: Client, relay: Relay) -> float:
    """The longest of eight new errors."""
    waits = []
    for word in ("one", "two", "three", "four", "five", "six", "seven", "eight"):
        time.sleep(0.2)
        relay.mails.clear()
        began = time.time()
        assert reporter.post("/api/v1/errors", json={"message": word}).status_code == 202
        waits.append(until(lambda: relay.mails)[0].at - began)
    return max(waits) * 1000


def measure() -> Iterator[Figure]:
    for database in ("SQLite", "PostgreSQL"):
        with Relay() as relay, scratch_installation(database) as installation:
            installation.configure(SMTP_URL=relay.url, ALERT_TO="ops@example.com")
            server = installation.gunicorn()
            token = installation.api(server).put("/projects/shop", json={"notify": []}).json()["token"]
            work = f"From an error to its alert at the relay, {database}"
            yield Figure(work, time_to_the_relay(Client(server.url, token), relay), "ms", under=1000)
