"""With a large history stored: the time from an error to its alert at the relay, and the slowest pages and calls."""

import gzip
import time
from collections.abc import Iterator

from benchmarks.alerts.history import fill
from benchmarks.errors.workload import envelope
from benchmarks.figures import Figure
from benchmarks.lists.suite import milliseconds, signed_in
from benchmarks.scratch import scratch_installation
from tests.support.basics import until
from tests.support.installation import Client
from tests.support.relay import Relay

PAGES = {
    "errors": [
        *("/errors", "/errors?state=all", "/errors?state=muted", "/errors?project=project-1", "/errors?cursor=50000"),
        *("/errors?project=project-20", "/errors?q=order+17+not", "/errors?q=nothing&state=all", "/errors/1"),
    ],
    "alerts": ["/alerts", "/alerts?state=failed", "/alerts?project=project-20", "/alerts/9", "/projects/project-1"],
    "checks": ["/checks", "/checks?q=site-19", "/checks?cursor=1900", "/checks/site-1", "/checks/site-1?chart=week"],
}
CALLS = [
    *("/error-groups?limit=500", "/error-groups?project=project-20", "/error-groups?state=resolved"),
    *("/error-groups?q=nothing", "/error-groups/1/samples", "/alerts?limit=500", "/alerts?state=failed"),
    *("/checks?limit=500", "/checks?state=down", "/checks/site-1/incidents"),
]


def time_to_the_relay(url: str, relay: Relay) -> float:
    """The longest of eight new errors."""
    reporter, waits = Client(url, "token1"), []
    for word in ("one", "two", "three", "four", "five", "six", "seven", "eight"):
        time.sleep(0.2)
        relay.mails.clear()
        began = time.time()
        assert reporter.post("/api/v1/errors", json={"message": word}).status_code == 202
        waits.append(until(lambda: relay.mails)[0].at - began)
    return max(waits) * 1000


def slowest(work: str, client: Client, paths: list[str]) -> Figure:
    taken, path = max((milliseconds(client, path), path) for path in paths)
    return Figure(f"Slowest {work} (`{path}`)", taken, "ms", under=200)


def measure() -> Iterator[Figure]:
    for database in ("SQLite", "PostgreSQL"):
        with Relay() as relay, scratch_installation(database) as installation:
            fill(installation, database, event=gzip.decompress(envelope(0)).split(b"\n")[2])
            installation.configure(SMTP_URL=relay.url, ALERT_TO="ops@example.com")
            server = installation.gunicorn()
            work = f"From an error to its alert at the relay, {database}"
            yield Figure(work, time_to_the_relay(server.url, relay), "ms", under=1000)
            browser = signed_in(installation, server.url)
            for area, paths in PAGES.items():
                yield slowest(f"page of {area}, {database}", browser, paths)
            yield slowest(f"API call, {database}", installation.api(server), CALLS)
