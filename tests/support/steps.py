"""Driving jobs through the API, and a data job's steps by themselves."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode

import psutil
import pytest
import sqlalchemy as sa

from jobhost import Interrupted
from tests.support.basics import until

FAMILY = "trap '' TERM; sleep 100 & echo $$ $!; wait"  # A script that prints its pids, and ends only if killed.


class Calls:
    def __init__(self, client):
        self._client = client

    def __call__(self, method, path, status=200, **options):
        reply = self._send(method, path, **options)
        assert reply.status_code == status, reply.text
        return json.loads(reply.text or "null")

    def _send(self, method, path, **options):
        return self._client.open(f"/api/v1{path}", method=method, **options)

    def put(self, name, status=200, **fields):
        return self("PUT", f"/jobs/{name}", status, json={"kind": "python", "function": name, **fields})

    def run(self, name, **body):
        return self("POST", f"/jobs/{name}/runs", 202, json=body)["id"]

    def begin(self, name, **fields):
        """Define a job, and run it."""
        self("PUT", f"/jobs/{name}", json=fields)
        return self.run(name)

    def runs(self, **query):
        """Oldest first."""
        return self("GET", f"/runs?{urlencode({'limit': 500, **query})}")["data"][::-1]

    def reaches(self, run_id, state):
        return until(lambda: (run := self("GET", f"/runs/{run_id}"))["state"] == state and run, what=state)


class Remote(Calls):
    """The same calls to a real server, through an installation's client."""

    def _send(self, method, path, **options):
        return self._client.request(method, path, **options)


class UsersDatabase:
    def __init__(self, url):
        self.url = url
        self._engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        self.kind = self._engine.dialect.name

    def run(self, *statements):
        """The last statement's rows."""
        with self._engine.connect().execution_options(no_parameters=True) as connection:
            result = [connection.exec_driver_sql(each) for each in statements][-1]
            return [tuple(row) for row in result] if result.returns_rows else None


def shop_on(*kinds):
    """Marks a test that concerns only some kinds of the user's database."""
    return pytest.mark.parametrize("shop", kinds, indirect=True)


def all_gone(pids):
    assert pids.split()
    alive = {process.pid for process in psutil.process_iter(["status"]) if process.info["status"] != "zombie"}
    return alive.isdisjoint(map(int, pids.split()))


def cancel(run):
    run.ask_to_stop("cancel", math.inf)


@contextmanager
def stopped_once(run, condition):
    """Cancel `run` as soon as `condition()` holds, and expect the block to give way."""

    def stop():
        try:
            until(condition)
        finally:
            cancel(run)

    with ThreadPoolExecutor(1) as pool:
        stopper = pool.submit(stop)
        with pytest.raises(Interrupted):
            yield
    stopper.result()
