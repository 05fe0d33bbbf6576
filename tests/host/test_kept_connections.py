"""The shipped worker keeps a thread with a busy connection. That must hold up neither other clients nor a stop."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

from tests.support.basics import only_on, until


def ask_until_closed(port, answers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection, suppress(ConnectionError):
        while True:
            connection.request("GET", "/healthz")
            reply = connection.getresponse()
            reply.read()
            answers.append(reply.status)
            if reply.will_close:
                return


@only_on("sqlite")
def test_a_busy_connection_yields_to_a_newcomer_and_to_a_stop(installation):
    server = installation.gunicorn("--threads", "1", workers=1)
    until(lambda: server.status() == 200)
    first, second = [], []
    with ThreadPoolExecutor() as clients:
        try:
            clients.submit(ask_until_closed, server.port, first)
            until(lambda: len(first) > 50)
            clients.submit(ask_until_closed, server.port, second)
            until(lambda: len(second) > 500)
            assert set(first + second) == {200}
            so_far = len(first)
            until(lambda: len(first) > so_far)
        finally:
            status = server.stop()
    assert status == 0
    assert "Traceback" not in server.log
