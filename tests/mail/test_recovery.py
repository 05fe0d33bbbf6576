"""Mail under real gunicorn, while processes and the database fail."""

import os
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import requests
import sqlalchemy as sa

from jobhost.mail import models
from tests.support.basics import only_on, until
from tests.support.installation import Installation
from tests.support.postgres import Postgres

CONNECTIONS = 8
DISPATCHER = "Mail dispatcher"


def serve(installation, relay, **options):
    installation.configure(SMTP_URL=relay.url, MAIL_FROM="shop@example.com", MAIL_CONNECTIONS=CONNECTIONS)
    return installation.gunicorn(**options)


def post_until_accepted(api, number, size):
    """As a careful client does: the same key again, until it hears 202."""
    batch = [{"to": f"u{number}-{each}@x.test", "text": "Hi"} for each in range(size)]

    def accepted():
        with suppress(requests.RequestException):
            return api.post("/messages/batch", json=batch, headers={"Idempotency-Key": str(number)}).status_code == 202

    until(accepted, 60)


def repeats_and_unknowns(installation, relay, count):
    until(lambda: installation.query(sa.select(models.outbox.c.succeeded)) == [(count,)], 90, "all mail to succeed")
    arrivals = Counter(relay.delivered())
    assert len(arrivals) == count
    unknown = installation.query(sa.select(models.attempts.c.recipients).where(models.attempts.c.outcome == "unknown"))
    return arrivals - Counter(arrivals.keys()), Counter(each.recipients[0]["address"] for each in unknown)


def test_5000_mails_arrive_while_workers_are_killed(installation, relay):
    server, killed, may_go_on = serve(installation, relay, workers=4), [], threading.Event()

    def hold_for_a_kill(_session, verb, _argument):
        if verb == "." and len(relay.mails) == 1200 * (len(killed) + 1) and len(killed) < 2:
            may_go_on.clear()
            killed.append(None)
            may_go_on.wait(60)

    relay.script, clients = hold_for_a_kill, [installation.api(server) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        posting = [
            pool.submit(lambda first: [post_until_accepted(clients[first], n, 10) for n in range(first, 500, 4)], each)
            for each in range(4)
        ]
        for kills in (1, 2):
            until(lambda kills=kills: len(killed) == kills, 90)
            dispatcher = installation.holder(DISPATCHER)
            for pid in (dispatcher, next(each for each in server.workers() if each != dispatcher)):
                os.kill(pid, signal.SIGKILL)
            may_go_on.set()
    assert all(each.result() for each in posting)

    repeats, unknowns = repeats_and_unknowns(installation, relay, 5000)
    assert repeats <= unknowns
    assert 2 <= unknowns.total() <= 2 * CONNECTIONS


@only_on("sqlite")
def test_hup_and_term_in_a_backlog_repeat_nothing(installation, relay):
    relay.rtt = 0.02
    server = serve(installation, relay)
    for number in range(2):
        post_until_accepted(installation.api(server), number, 400)
    first = until(lambda: relay.mails and installation.holder(DISPATCHER))
    server.send(signal.SIGHUP)
    until(lambda: installation.holder(DISPATCHER) not in (first, None))
    server.stop()
    relay.rtt = 0
    serve(installation, relay, workers=1)
    assert repeats_and_unknowns(installation, relay, 800) == ({}, {})


def test_a_database_outage_gives_503_and_repeats_nothing(tmp_path, relay):
    with Postgres() as postgres, Installation(tmp_path, postgres.url()) as installation:
        installation.migrate()
        relay.rtt = 0.05
        api = installation.api(serve(installation, relay))
        post_until_accepted(api, 0, 400)
        until(lambda: relay.mails)
        postgres.stop()
        assert api.post("/messages", json={"to": "lost@x.test", "text": "Hi"}).status_code == 503
        relay.rtt = 0
        postgres.start()
        assert repeats_and_unknowns(installation, relay, 400)[0] == {}
