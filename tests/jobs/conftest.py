import threading

import pytest

from jobhost.host.supervisor import Server
from jobhost.jobs import run_ended
from tests.support.basics import until


@pytest.fixture
def config():
    return {"JOBHOST_TIMEZONE": "UTC"}


@pytest.fixture
def extension(app):
    return app.extensions["jobhost"]


@pytest.fixture
def catalog(app):
    return app.extensions["jobhost.jobs"]


@pytest.fixture
def start(host):
    return lambda: host.start(Server("test"))


@pytest.fixture
def gate(host):
    """An event for jobs to wait on. It opens before the host stops."""
    yield (event := threading.Event())
    event.set()


@pytest.fixture
def endings(host):
    heard = []
    with run_ended.connected_to(lambda _host, connection, run: heard.append(run), host):
        yield heard


class Calls:
    def __init__(self, client):
        self._client = client

    def __call__(self, method, path, status=200, **options):
        reply = self._client.open(f"/api/v1{path}", method=method, **options)
        assert reply.status_code == status, reply.text
        return reply.json if reply.data else None

    def put(self, name, status=200, **fields):
        return self("PUT", f"/jobs/{name}", status, json={"kind": "python", "function": name, **fields})

    def run(self, name, **body):
        return self("POST", f"/jobs/{name}/runs", 202, json=body)["id"]

    def runs(self, **query):
        """Oldest first."""
        return self("GET", "/runs", query_string={"limit": 500, **query})["data"][::-1]

    def reaches(self, run_id, state):
        return until(lambda: (run := self("GET", f"/runs/{run_id}"))["state"] == state and run, what=state)


@pytest.fixture
def calls(api):
    return Calls(api)
