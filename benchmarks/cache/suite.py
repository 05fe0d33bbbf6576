"""Mirrors under gunicorn, with Debian's RabbitMQ and Redis (append-only file on) on the same machine."""

import json
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pika

from benchmarks.figures import Figure
from tests.support.basics import until
from tests.support.canal import event, row
from tests.support.installation import Client, Installation
from tests.support.rabbitmq import PERSISTENT, RabbitMq
from tests.support.redis import Redis

APP = "benchmarks.cache.app:create_app()"
EVENTS = 50_000
ROUNDS = 3
WATCHED = 1000
WORKERS = 3


def measure():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rabbitmq, redis = stack.enter_context(RabbitMq()), stack.enter_context(Redis(folder))
        installation = stack.enter_context(Installation(folder, f"sqlite:///{folder}/jobhost.sqlite"))
        installation.migrate()
        installation.configure(AMQP_URL=rabbitmq.url, REDIS_URL=redis.url)
        for queue in ("canal", "plain"):
            rabbitmq.new_queue(queue)
        yield from _throughput(installation, rabbitmq, redis)
        servers = [installation.gunicorn(workers=1, app=APP) for _ in range(WORKERS)]
        yield _latency(servers, rabbitmq, redis)
        yield from _reads(servers[0], rabbitmq, redis)


def _throughput(installation, rabbitmq, redis):
    def drain(events):
        """Rows a second from a full queue, timed from the first write so as to leave out gunicorn's start."""
        redis.client.flushdb()
        rabbitmq.publish("canal", *events)
        server = installation.gunicorn(app=APP, wait=False)
        rate = _rate(lambda: redis.client.hlen("jobhost:cache:codes"), EVENTS)
        server.stop()
        return rate

    rows = [row(f"E{number}", f"The text of error {number}") for number in range(EVENTS)]
    events = [event("UPDATE", [each], [{"Msg": "Its old text"}]) for each in rows]
    rounds = [(drain(events), _plain_loop(events[:20_000], rabbitmq, redis)) for _ in range(ROUNDS)]
    ours, plain = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("Single-row events", ours, "/s", at_least=5000)
    yield Figure("Single-row events", ours, "/s", peer=("plain pika loop", plain), at_least=2)
    large = [event("INSERT", rows[first : first + 500]) for first in range(0, EVENTS, 500)]
    yield Figure("Rows in events of 500", drain(large), "/s")


def _rate(count, total):
    while not (first := count()):
        time.sleep(0.005)
    began = time.perf_counter()
    until(lambda: count() == total, 60)
    return (total - first) / (time.perf_counter() - began)


def _plain_loop(events, rabbitmq, redis):
    """One SET and one acknowledgement for each message, with the same prefetch as ours."""
    rabbitmq.publish("plain", *events)
    with warnings.catch_warnings(action="ignore"), pika.BlockingConnection(pika.URLParameters(rabbitmq.url)) as link:
        channel = link.channel()
        channel.basic_qos(prefetch_count=1000)
        began = time.perf_counter()
        for _, (method, _, body) in zip(events, channel.consume("plain"), strict=False):
            for each in json.loads(body)["data"]:
                redis.client.set(each["ErrorCode"], json.dumps(each))
            channel.basic_ack(method.delivery_tag)
        return len(events) / (time.perf_counter() - began)


def _latency(servers, rabbitmq, redis):
    """200 events a second. A version that a worker never saw counts as seen with the next one that it did."""
    until(lambda: rabbitmq.counts("canal") == (0, 1))
    published = []
    with ThreadPoolExecutor() as pool, rabbitmq.channel() as channel:
        watchers = [pool.submit(Client(each.url).get, f"/watch?last={WATCHED - 1}") for each in servers]
        until(lambda: redis.client.get("watching") == b"%d" % len(servers))
        for version in range(WATCHED):
            body = json.dumps(event("UPDATE", [row("watched", str(version))]))
            published.append(time.time())
            channel.basic_publish("", "canal", body, PERSISTENT)
            time.sleep(0.005)
        views = [{int(key): at for key, at in each.result().json().items() if key} for each in watchers]
    delays = [
        max(min(at for seen, at in view.items() if seen >= version) for view in views) - sent
        for version, sent in enumerate(published)
    ]
    return Figure(
        f"Publish to all {WORKERS} workers, p99", statistics.quantiles(delays, n=100)[-1] * 1000, "ms", under=50
    )


def _reads(server, rabbitmq, redis):
    wide = row("wide", "text") | {f"column_{number}": f"value {number}" for number in range(48)}
    rabbitmq.publish("canal", event("INSERT", [row("narrow", "text")]), event("INSERT", [wide]))
    until(lambda: redis.client.hexists("jobhost:cache:codes", "wide"))
    for key, columns in (("narrow", 2), ("wide", 50)):
        memory, get = Client(server.url).get(f"/reads/{key}").json()
        yield Figure(f"Memory hits, {columns} columns", 1 / memory, "/s", peer=("Redis GET", 1 / get), at_least=20)
