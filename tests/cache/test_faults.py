"""Real workers, killed and cut off."""

import os
import random
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import requests

from tests.support.basics import only_on, until
from tests.support.canal import event, row
from tests.support.installation import Client

APP = "tests.apps.shop:create_app()"
KEYS = [f"E{number}" for number in range(400)]


@pytest.fixture(autouse=True)
def _configured(installation, config, queue):
    installation.env |= {**config, "QUEUE": queue}


def look(server):
    """What the server's only worker sees."""
    with suppress(requests.RequestException), Client(server.url) as client:
        return client.post("/view", json=KEYS).json()


def comes_to_see(server, table):
    rows = {key: row(key, table[key]) if key in table else None for key in KEYS}
    until(lambda: look(server) == {"loaded": rows, "unloaded": rows}, 90, "the view to equal the table")


def random_changes(chance, table, count):
    for _ in range(count):
        key, other, text, luck = chance.choice(KEYS), chance.choice(KEYS), str(chance.random()), chance.random()
        if luck < 0.0002:
            table.clear()
            yield event("TRUNCATE")
        elif key not in table:
            table[key] = text
            yield event("INSERT", [row(key, text)])
        elif luck < 0.3:
            yield event("DELETE", [row(key, table.pop(key))])
        elif luck < 0.5 and other not in table:
            table[other] = table.pop(key)
            yield event("UPDATE", [row(other, table[other])], [{"ErrorCode": key}])
        else:
            old, table[key] = table[key], text
            yield event("UPDATE", [row(key, text)], [{"Msg": old}])


@only_on("sqlite")
def test_50000_changes_with_kills_and_restarts_leave_every_view_equal_to_the_table(
    installation, rabbitmq, redis, queue, tmp_path
):
    servers = [installation.gunicorn(workers=1, app=APP), installation.gunicorn("--preload", workers=1, app=APP)]
    chance, table, killed = random.Random(6), {}, []

    def events_applied():
        return int(redis.client.hget("jobhost:cache:unloaded:state", "events") or 0)

    def kill_the_consumer():
        def living_holder():
            pid = installation.holder(f"consumer of {queue}")
            return pid not in killed and pid

        killed.append(until(living_holder))
        os.kill(killed[-1], signal.SIGKILL)

    def restart_redis():
        redis.stop()
        redis.start()

    for fault in (kill_the_consumer, restart_redis, kill_the_consumer, restart_redis, kill_the_consumer):
        for server in servers:
            look(server)  # Fills its memory with values that are about to be old.
        events = list(random_changes(chance, table, 10_000))
        with closing(sqlite3.connect(tmp_path / "shop.sqlite", timeout=30)) as shop, shop:
            shop.execute("DELETE FROM error_code")
            shop.executemany("INSERT INTO error_code VALUES (?, ?)", table.items())
        applied = events_applied()
        with ThreadPoolExecutor() as pool:
            publishing = pool.submit(rabbitmq.publish, queue, *events)
            until(lambda: events_applied() > applied + 1000, 60)  # noqa: B023
            fault()
            publishing.result()
    rabbitmq.stop()
    rabbitmq.start()

    for server in servers:
        comes_to_see(server, table)
    assert installation.api(servers[0], "/jobhost").get("/parked").json()["data"] == []


@only_on("sqlite")
def test_a_message_is_redelivered_when_its_consumer_is_killed_before_the_ack(installation, rabbitmq, tmp_path):
    installation.env["ORDERS"] = orders = rabbitmq.new_queue()
    handled, hang = tmp_path / "orders.txt", tmp_path / "hang"
    handled.touch()
    hang.touch()
    server = installation.gunicorn(app=APP)
    rabbitmq.publish(orders, 1, 2)
    until(lambda: handled.read_text() == "1\n")
    assert rabbitmq.counts(orders)[1] == 1
    hang.unlink()
    os.kill(installation.holder(f"consumer of {orders}"), signal.SIGKILL)
    until(lambda: handled.read_text() == "1\n1\n2\n", 60)
    assert server.stop() == 0
    until(lambda: rabbitmq.counts(orders) == (0, 0))
