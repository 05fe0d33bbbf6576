import json
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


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
