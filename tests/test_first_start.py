"""What a newcomer does first."""

import json
import re
import subprocess
import sys
import zipfile

import pytest

from tests.support.basics import free_port, only_on, require, until
from tests.support.installation import ROOT, Client
from tests.support.pages import csrf_token

pytestmark = only_on("sqlite")


def serve(installation, *options):
    port = free_port()
    server = installation.start("python", "-m", "jobhost", "serve", "--bind", f"127.0.0.1:{port}", *options, port=port)
    until(lambda: server.status() == 200, 60)
    return server


def run_the_curl_line(installation, server):
    require("curl", "curl")
    line = re.search(r"curl .*", server.log)[0]
    env = installation.env | {"no_proxy": "*"}
    return subprocess.run(line, shell=True, cwd=installation.folder, env=env, capture_output=True, text=True).stdout


def test_from_a_wheel_the_trial_delivers_a_mail_and_shows_its_evidence(installation, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    installation.env["PYTHONPATH"] = str(tmp_path / "site")
    assert str(tmp_path) in installation.run("python", "-c", "import jobhost; print(jobhost.__file__)").stdout

    server = serve(installation, "--trial")
    assert '"id":1' in run_the_curl_line(installation, server)
    site = Client(server.url)
    token = csrf_token(site, "/")
    password = re.search(r"password: (\S+)", server.log)[1]
    assert "Trial." in site.post("/sign-in", data={"csrf_token": token, "username": "admin", "password": password}).text
    until(lambda: "Accepted by the relay for you@example.com" in site.get("/mail/messages/1").text)
    [delivered] = (tmp_path / "instance/trial/Maildir/new").iterdir()
    assert "It works." in delivered.read_text()
    assert site.get("/assets/jobhost.css").status_code == 200
    assert installation.pids() == []  # The real installation was left alone.
    assert server.stop() == 0

    again = serve(installation, "--trial")
    assert "password" not in again.log
    assert '"id":2' in run_the_curl_line(installation, again)


def test_a_real_installation_prints_its_secrets_once(installation):
    first = serve(installation, "--workers", "1")
    assert '"id":1' in run_the_curl_line(installation, first)
    taken = installation.run("jobhost", "serve", "--bind", f"127.0.0.1:{first.port}")
    assert "Cannot listen" in taken.stderr

    second = serve(installation, "--workers", "1")
    assert not re.search("password|jh_", second.log)
    assert '"id":2' in run_the_curl_line(installation, second)


def test_a_new_key_is_alone_on_standard_output(installation):
    assert re.fullmatch(r"jh_\w+\n", installation.run("jobhost", "key", "create", "ci", "--scope", "admin").stdout)


@pytest.mark.parametrize(
    ("settings", "arguments", "words"),
    [
        ({"MAIL_FROM": "shop"}, "db upgrade", "JOBHOST_MAIL_FROM"),
        ({"DATABASE_URL": "postgresql://user:pass@word@127.0.0.1/name"}, "db upgrade", "percent-encode"),
        ({}, "key list --trial", "jobhost db upgrade --trial"),
        ({}, "user add ops --password-stdin", "password: String should have at least 10 characters"),
    ],
)
def test_a_command_that_fails_says_why_without_a_traceback(installation, settings, arguments, words):
    installation.configure(**settings)
    done = installation.run("jobhost", *arguments.split(), input="short\n")
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_json_logs_have_one_object_on_each_line_from_master_and_workers(installation):
    installation.configure(LOG_FORMAT="json", MODULES="tests.apps.diary")
    (installation.folder / "fail").touch()
    server = installation.gunicorn(workers=1)
    until(lambda: "failed" in server.log)
    server.stop()
    entries = [json.loads(line) for line in server.log.splitlines() if "Starting gunicorn" not in line]
    assert any(entry["pid"] == server.pid for entry in entries)
    assert any("RuntimeError" in entry.get("exception", "") for entry in entries)
