"""Sending mail, beside django-post_office and Flask + Huey. Each rate is the median of three alternating rounds."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import psutil

from benchmarks.figures import Figure
from benchmarks.load import post_all
from benchmarks.mail.workload import CONNECTIONS, SENDER, message
from benchmarks.scratch import scratch_installation
from tests.support.basics import free_port, until
from tests.support.installation import Installation, Process
from tests.support.relay import Relay

ROUNDS = int(os.environ.get("ROUNDS", 3))


class Site:
    """A web app that takes mail, and the relay behind it."""

    def __init__(self, installation: Installation, server: Process, relay: Relay) -> None:
        self.server, self.relay = server, relay
        self.api = installation.api(server)

    def post(self, bodies: list, path: str = "/messages", clients: int = 16) -> None:
        key = {"Authorization": self.api.headers["Authorization"]}
        assert {status for status, _ in post_all(self.server.port, f"/api/v1{path}", bodies, key, clients)} == {202}

    def post_batches(self, count: int, size: int) -> None:
        for first in range(0, count, 10_000):
            numbers = range(first, min(count, first + 10_000), size)
            self.post([[message(n + each) for each in range(size)] for n in numbers], "/messages/batch", 4)

    def idle_latency(self) -> float:
        waits = []
        for n in range(7):
            time.sleep(0.4)
            self.relay.mails.clear()
            began = time.time()
            self.post([message(n)], clients=1)
            waits.append(until(lambda: self.relay.mails)[0].at - began)
        self.relay.mails.clear()
        return statistics.median(waits) * 1000


@contextmanager
def jobhost(database: str = "SQLite", rtt: float = 0) -> Iterator[Site]:
    with Relay(rtt) as relay, scratch_installation(database) as installation:
        installation.configure(SMTP_URL=relay.url, MAIL_FROM=SENDER, MAIL_CONNECTIONS=CONNECTIONS)
        yield Site(installation, installation.gunicorn(), relay)


@contextmanager
def huey() -> Iterator[Site]:
    with Relay() as relay, scratch_installation() as scratch:
        scratch.env["RELAY_PORT"], port, peer = str(relay.port), free_port(), "benchmarks.mail.peer_huey"
        options = ["-w", "2", "--threads", "8", "--no-control-socket", "-b", f"127.0.0.1:{port}"]
        server = scratch.start("gunicorn", *options, f"{peer}:app", port=port)
        scratch.start("huey_consumer", f"{peer}.queue", "-w", str(CONNECTIONS), "-k", "process", "-q")
        until(lambda: server.status("/"))
        time.sleep(2)
        yield Site(scratch, server, relay)


def rate_of(relay: Relay, count: int) -> float:
    until(lambda: len(relay.mails) >= count, 120, f"{count} mails")
    return relay.rate()


def jobhost_drain(count: int, rtt: float = 0, database: str = "SQLite") -> float:
    with jobhost(database, rtt) as site:
        site.api.post("/mail/pause")
        site.post_batches(count, 100)
        site.api.post("/mail/resume")
        return rate_of(site.relay, count)


def post_office_drain(count: int, rtt: float = 0) -> float:
    with Relay(rtt) as relay, scratch_installation() as scratch:
        scratch.env["RELAY_PORT"] = str(relay.port)
        scratch.start("python", "-m", "benchmarks.mail.peer_post_office", str(count))
        return rate_of(relay, count)


def one_post_each(running: Callable, count: int = 4000) -> tuple[float, float]:
    with running() as site:
        latency = site.idle_latency()
        site.post([message(n) for n in range(count)])
        return rate_of(site.relay, count), latency


def side_by_side(*contestants: Callable) -> list[list]:
    rounds = [[each() for each in contestants] for _ in range(ROUNDS)]
    return [list(results) for results in zip(*rounds, strict=True)]


def drains() -> Iterator[Figure]:
    for work, count, rtt, goal in (("Draining a backlog", 5000, 0, 3), ("The same, 20 ms round trip", 1000, 0.02, 3.5)):
        rates = side_by_side(partial(jobhost_drain, count, rtt), partial(post_office_drain, count, rtt))
        ours, theirs = map(statistics.median, rates)
        yield Figure(work, ours, "mails/s", ("django-post_office", theirs), at_least=goal)


def posts() -> Iterator[Figure]:
    results = side_by_side(partial(one_post_each, jobhost), partial(one_post_each, huey))
    (rate, latency), (their_rate, their_latency) = (map(statistics.median, zip(*each, strict=True)) for each in results)
    yield Figure("One POST for each mail, to the relay", rate, "mails/s", ("Flask + Huey", their_rate), at_least=2)
    yield Figure("POST to relay when idle", latency, "ms", ("Flask + Huey", their_latency), under=20)
    with jobhost() as site:
        site.post_batches(10_000, 100)
        yield Figure("Batches of 100, to the relay", rate_of(site.relay, 10_000), "mails/s")


def on_postgres() -> Iterator[Figure]:
    yield Figure("Draining a backlog, PostgreSQL", jobhost_drain(5000, database="PostgreSQL"), "mails/s")
    rate, latency = one_post_each(partial(jobhost, "PostgreSQL"))
    yield Figure("One POST for each mail, PostgreSQL", rate, "mails/s")
    yield Figure("POST to relay when idle, PostgreSQL", latency, "ms", under=20)


def resources() -> Iterator[Figure]:
    with jobhost() as site:
        workers = [psutil.Process(pid) for pid in site.server.workers()]
        time.sleep(2)
        for worker in workers:
            worker.cpu_percent()
        time.sleep(10)
        yield Figure("Idle CPU, busiest worker", max(worker.cpu_percent() for worker in workers), "%", under=2)

        site.api.post("/mail/pause")
        site.post_batches(100_000, 100)
        site.api.post("/mail/resume")
        until(lambda: len(site.relay.mails) > 10_000)
        began = time.time()
        site.post([message(0) | {"to": ["urgent@example.com"], "priority": "high"}], clients=1)
        urgent = until(
            lambda: [each for each in site.relay.mails[10_000:] if each.recipients == ["urgent@example.com"]]
        )[0]
        yield Figure("A high-priority mail, past a backlog of 100,000", (urgent.at - began) * 1000, "ms")
        memory = max(worker.memory_info().rss for worker in workers) / (1 << 20)
        yield Figure("Memory of the larger worker, in that backlog", memory, "MB", under=120)

    with jobhost() as site:
        began = time.monotonic()
        site.server.stop()
        yield Figure("An idle app's exit", time.monotonic() - began, "s", under=3)


def recovery() -> Iterator[Figure]:
    for database in ("SQLite", "PostgreSQL"):
        with scratch_installation(database) as installation:
            installation.gunicorn()
            holder = partial(installation.holder, "Mail dispatcher")
            psutil.Process(killed := until(holder)).kill()
            began = time.monotonic()
            until(lambda holder=holder, killed=killed: holder() not in (killed, None))
            yield Figure(f"From SIGKILL to another dispatcher, {database}", time.monotonic() - began, "s", under=15)


def measure() -> Iterator[Figure]:
    for part in (drains, posts, on_postgres, resources, recovery):
        yield from part()
