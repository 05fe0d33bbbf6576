"""What the tests of alerts, errors and checks share."""

import json
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from jobhost.alerts import Alert, alerter_of
from jobhost.db import metadata
from jobhost.host.supervisor import Server
from tests.support.basics import until


class Site(ThreadingHTTPServer):
    """A loopback web server. `answer(request)` returns a status, or (status, body[, headers]), or writes itself."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, answer=lambda request: 200, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.requests, self.closing = answer, [], threading.Event()
        self.port = self.server_address[1]
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.port}/"
        self.present(certificate)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.socket.close()

    def present(self, certificate):
        context = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if context:
            certificate.configure_cert(context)
        self._tls = context

    def server_bind(self):
        self.socket.bind(self.server_address)  # Without HTTPServer's look-up of its own name.
        self.server_address = self.socket.getsockname()

    def finish_request(self, connection, address):
        with (
            suppress(OSError),
            self._tls.wrap_socket(connection, server_side=True) if self._tls else connection as wire,
        ):
            wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            super().finish_request(wire, address)

    def notes(self):
        """What Apprise's json:// posted."""
        return [json.loads(each.body) for each in list(self.requests)]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        if answer := self.server.answer(self):
            status, content, headers = (answer, b"", {}) if isinstance(answer, int) else (*answer, {})[:3]
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Monitor:
    """The API and the relay, as the tests use them."""

    def __init__(self, api, host, relay):
        self.api, self.host, self.relay = api, host, relay

    def start(self):
        self.host.start(Server("test"))

    def call(self, method, path, body=None, status=200):
        reply = self.api.open(f"/api/v1{path}", method=method, json=body)
        assert reply.status_code == status, reply.text
        return reply.json

    def get(self, path):
        return self.call("GET", path)

    def project(self, name="shop", **fields):
        return self.call("PUT", f"/projects/{name}", {"notify": ["ann@example.com"], **fields})

    def tell(self, *titles, project=None, about="thing", level="problem"):
        with self.host.database.write() as connection:
            alerts = [Alert(about, level, title, "The details.", "/host", project, linger=0) for title in titles]
            return [alerter_of(self.host).tell(connection, each) for each in alerts][-1]

    def alerts(self):
        return self.get("/alerts?limit=500")["data"][::-1]

    def titles(self):
        return [each["title"] for each in self.alerts()]

    def settled(self, alert):
        return until(lambda: (found := self.get(f"/alerts/{alert}"))["state"] != "pending" and found, 60, "the alert")

    def mails(self, count):
        """All that the relay has, once it has `count` and no alert is on its way."""
        until(lambda: len(self.relay.mails) >= count, 60, f"{count} mails")
        until(lambda: all(each["state"] != "pending" for each in self.alerts()), 60, "the alerts")
        return [each.parsed for each in self.relay.mails]

    def stored(self):
        with self.host.database.read() as connection:
            return repr([connection.execute(table.select()).all() for table in metadata.tables.values()])


@pytest.fixture
def config(relay, settings):
    usual = {"SMTP_URL": relay.url, "MAIL_FROM": "jobhost@example.com", "ALERT_TO": "ops@example.com"}
    return {f"JOBHOST_{name}": value for name, value in (usual | {"STOP_TIMEOUT": 2} | settings).items()}


@pytest.fixture
def monitor(api, host, relay):
    return Monitor(api, host, relay)


@pytest.fixture
def site():
    with Site() as running:
        yield running


def with_settings(**settings):
    return pytest.mark.parametrize("settings", [settings], ids=[""])
