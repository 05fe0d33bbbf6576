"""Schemathesis, working from our own OpenAPI document. FUZZ_EXAMPLES=200 makes a long run."""

import os
import subprocess
import threading

import pytest
from werkzeug.serving import make_server

from tests.support.installation import BIN, ROOT

EXAMPLES = os.environ.get("FUZZ_EXAMPLES")


@pytest.fixture
def config():
    return {"JOBHOST_MAIL_FROM": "shop@example.com"}


@pytest.fixture
def url(app):
    """The host is not started, so nothing requests the URLs that the fuzzer puts into checks."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}/api/v1"
    server.shutdown()


@pytest.mark.timeout(3000 if EXAMPLES else 300)
def test_no_request_gets_a_500_or_an_undocumented_reply(app, api, url):
    app.extensions["jobhost"].task(lambda: None, name="0")  # The fuzzer's favourite name, as 1 is its favourite id.
    token = api.put("/api/v1/projects/0", json={"notify": ["ann@example.com"]}).json["token"]
    for reply in (
        api.post("/api/v1/errors", json={"message": "Oh"}, headers={"Authorization": f"Bearer {token}"}),
        api.post("/api/v1/messages", json={"to": "a@example.com", "text": "Hi"}),
        api.post("/api/v1/jobs/0/runs"),
        api.put("/api/v1/checks/0", json={"kind": "heartbeat"}),
    ):
        assert reply.status_code in (200, 202), reply.text

    options = {
        "--url": url,
        "--header": f"Authorization: {api.environ_base['HTTP_AUTHORIZATION']}",
        "--checks": "not_a_server_error,response_schema_conformance,content_type_conformance,status_code_conformance",
        "--phases": "examples,coverage,fuzzing,stateful" if EXAMPLES else "fuzzing",
        "--max-examples": EXAMPLES or "5",
        "--suppress-health-check": "all",
        "--seed": "1",
    }
    command = [BIN / "schemathesis", "run", f"{url}/openapi.json", *(f"{name}={options[name]}" for name in options)]
    env = os.environ | {"SCHEMATHESIS_HOOKS": "tests.support.fuzzing", "PYTHONPATH": str(ROOT)}
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
