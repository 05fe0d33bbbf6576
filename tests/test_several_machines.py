"""Gunicorn masters that share nothing but PostgreSQL and their settings."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import requests
import sqlalchemy as sa

from jobhost.db.postgres import POOL_SIZE
from jobhost.jobs.models import runs
from tests.apps.chores import notes
from tests.jobs.test_processes import runs_again
from tests.support.basics import only_on, until
from tests.support.pages import csrf_token, signed_in_client
from tests.support.relay import Relay

pytestmark = only_on("postgres")


def machine(installation, name):
    installation.configure(HOME=installation.folder / name, SECRET_KEY="shared by all", MODULES="tests.apps.chores")
    return installation.gunicorn(workers=1)


def test_a_sign_in_holds_everywhere_and_runs_spread_within_the_bound_on_connections(installation):
    installation.configure(JOB_THREADS=3, JOB_CONCURRENCY=4)
    first, second = machine(installation, "a"), machine(installation, "b")
    browser = signed_in_client(installation, first.url)
    token = csrf_token(browser, "/overview")
    browser.base_url = second.url
    for _ in range(4):
        assert browser.post("/jobs/polite/run", {"csrf_token": token}, allow_redirects=False).status_code == 303
    until(lambda: len(notes(installation.folder, "polite")) == 4)
    assert {pid for pid, _ in notes(installation.folder, "polite")} == {*first.workers(), *second.workers()}

    def list_runs(number):
        return installation.api((first, second)[number % 2]).get("/runs").status_code

    with ThreadPoolExecutor(32) as pool:
        assert set(pool.map(list_runs, range(200))) == {200}
    installation.database.backend.close()
    others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
    assert installation.query(sa.text(others))[0][0] <= 2 * (POOL_SIZE + 2)


def test_a_rolling_restart_drops_no_mail_and_no_slot(installation):
    accepted, done = [], threading.Event()

    def keep_posting():
        while not done.wait(0.01):
            for server in machines:  # As a load balancer tries the next machine.
                with suppress(requests.ConnectionError), installation.api(server) as api:
                    mail = {"to": f"{len(accepted)}@x.test", "text": "Hi"}
                    api.post("/messages", json=mail, headers={"Idempotency-Key": mail["to"]}).raise_for_status()
                    accepted.append(mail["to"])
                    break

    with Relay(rtt=0.01) as relay, ThreadPoolExecutor(1) as pool:
        installation.configure(SMTP_URL=relay.url, MAIL_FROM="shop@example.com")
        installation.env["CHORES"] = "tick"
        machines = [machine(installation, name) for name in "ab"]
        posting = pool.submit(keep_posting)
        try:
            for number, name in enumerate("ab"):
                runs_again(installation, "tick", 1)
                assert machines[number].stop() == 0
                machines[number] = machine(installation, name)
        finally:
            done.set()
        posting.result()
        until(lambda: len(relay.mails) >= len(accepted))
        assert Counter(relay.delivered()) == Counter(accepted)

    ticks = installation.query(runs.select().where(runs.c.ended_at.is_not(None)).order_by(runs.c.scheduled_for))
    slots = [int(run.scheduled_for.timestamp()) for run in ticks]
    assert slots == list(range(slots[0], slots[-1] + 1))
    assert {run.state for run in ticks} == {"succeeded"}
