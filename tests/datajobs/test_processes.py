"""Data jobs under real gunicorn, through time-outs, stops and deaths."""

import os
import signal

import pytest

from jobhost.datajobs.models import loads
from jobhost.jobs.models import runs
from tests.support.basics import only_on, until
from tests.support.ftp import Ftp
from tests.support.steps import FAMILY, Remote, UsersDatabase, all_gone

APPEND = {"source": {"connection": "share", "path": "in.csv"}, "connection": "shop", "table": "audit", "mode": "append"}
WAITING = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
WAIT = "DO $$ BEGIN WHILE NOT EXISTS (TABLE released) LOOP PERFORM pg_sleep(0.1); END LOOP; END $$"


@pytest.fixture
def shop(installation, postgres, tmp_path):
    shop = UsersDatabase(postgres.new_database())
    shop.run("CREATE TABLE audit (note text)", "CREATE TABLE released ()")
    (tmp_path / "in.csv").write_text("note\na\nb\n")
    installation.configure(CONNECTION_SHOP=shop.url, CONNECTION_SHARE=tmp_path.as_uri())
    return shop


@pytest.fixture
def serve(installation, tmp_path):
    def start(**settings):
        installation.configure(SCRIPTS_DIR=tmp_path, **settings)
        server = installation.gunicorn("--preload", workers=1)
        return server, Remote(installation.api(server))

    return start


@pytest.fixture
def command(tmp_path):
    def begin(calls, name, body, **fields):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
        return calls.begin(name, kind="command", command=[name], **fields)

    return begin


def output_of(calls, run_id):
    return until(lambda: calls("GET", f"/runs/{run_id}")["output"])


def kill_worker(server):
    os.kill(pid := server.workers()[0], signal.SIGKILL)
    until(lambda: pid not in server.workers())


def stored(installation, run_id):
    return installation.query(runs.select().where(runs.c.id == run_id))[0]


@only_on("sqlite")
def test_time_outs_cancels_and_floods_end_the_work_and_not_the_worker(serve, command, shop):
    server, calls = serve()
    workers = server.workers()
    slow, cancelled = command(calls, "slow", FAMILY, timeout=1), command(calls, "cancelled", FAMILY)
    flood = command(calls, "flood", "echo first; head -c 1000000000 /dev/zero | tr '\\0' x; echo last")
    statement = calls.begin("statement", kind="sql", connection="shop", sql=WAIT, timeout=1)
    output_of(calls, cancelled)
    calls("POST", f"/runs/{cancelled}/cancel")

    for run in (calls.reaches(slow, "failed"), calls.reaches(cancelled, "cancelled")):
        until(lambda run=run: all_gone(run["output"]))
    assert (
        calls.reaches(slow, "failed")["error"] == calls.reaches(statement, "failed")["error"] == "Timed out after 1 s."
    )
    assert not shop.run(WAITING)
    output = calls.reaches(flood, "succeeded")["output"]
    assert (output[:6], output[-5:], len(output) < 201_000) == ("first\n", "last\n", True)
    assert server.workers() == workers


def test_after_a_stop_only_undone_work_runs_again(installation, serve, command, shop):
    server, calls = serve(STOP_TIMEOUT=5)
    program = command(calls, "family", FAMILY)
    procedure = calls.begin("procedure", kind="sql", connection="shop", sql=WAIT)
    load = calls.begin("load", kind="import", **APPEND, after_sql=WAIT)
    pids = output_of(calls, program)
    until(lambda: len(shop.run(WAITING)) == 2)

    assert server.stop() == 0

    assert all_gone(pids)
    assert (shop.run(WAITING), shop.run("TABLE audit"), installation.query(loads.select())) == ([], [], [])
    assert [stored(installation, each).state for each in (program, procedure, load)] == [*["interrupted"] * 2, "queued"]
    assert "may not be safe to repeat" in stored(installation, procedure).reason
    shop.run("INSERT INTO released DEFAULT VALUES")
    assert serve()[1].reaches(load, "succeeded")["attempt"] == 1
    assert shop.run("TABLE audit") == [("a",), ("b",)]


@only_on("sqlite")
def test_a_stop_lets_a_short_command_end(installation, serve, command, tmp_path):
    server, calls = serve()
    run_id = command(calls, "short", "echo began; until [ -e released ]; do sleep 0.1; done")
    output_of(calls, run_id)
    server.send(signal.SIGTERM)
    until(lambda: installation.holder("Job scheduler") is None)
    (tmp_path / "released").touch()
    assert (server.wait(), stored(installation, run_id).state) == (0, "succeeded")


@only_on("sqlite")
def test_sigkill_ends_a_command_and_an_append_waits_for_an_operator(installation, serve, command, shop):
    server, calls = serve()
    program = command(calls, "family", FAMILY)
    load = calls.begin("load", kind="import", **APPEND, after_sql=WAIT, retries=1, retry_delay=0)
    pids = output_of(calls, program)
    until(lambda: shop.run(WAITING))

    kill_worker(server)

    until(lambda: all_gone(pids))
    assert calls.reaches(program, "interrupted")["facts"] == {"Command": "family"}
    assert "It is unknown whether in.csv was loaded" in calls.reaches(load, "failed")["error"]
    until(lambda: not shop.run(WAITING))
    assert (shop.run("TABLE audit"), [row.state for row in installation.query(loads.select())]) == ([], ["unknown"])


@only_on("postgres")
def test_a_frozen_worker_that_was_declared_dead_kills_its_command(installation, serve, command):
    server, calls = serve()
    pids = output_of(calls, run_id := command(calls, "family", FAMILY))
    os.kill(frozen := server.workers()[0], signal.SIGSTOP)
    serve()[1].reaches(run_id, "interrupted")
    assert not all_gone(pids)
    os.kill(frozen, signal.SIGCONT)
    until(lambda: all_gone(pids))
    assert stored(installation, run_id).attempt == 1


@only_on("sqlite")
def test_a_retry_after_sigkill_in_the_upload_delivers_without_running_the_sql(serve, shop, tmp_path):
    (remote := tmp_path / "remote").mkdir()
    fields = {"connection": "shop", "sql": "INSERT INTO audit VALUES ('ran') RETURNING note", "retry_delay": 0}
    stalled = []
    with Ftp(remote, ftp_RNTO=lambda _handler, path: stalled.append(path)) as stalling:
        (tmp_path / ".env").write_text(f"JOBHOST_CONNECTION_PARTNER={stalling.url}")
        server, calls = serve()
        run_id = calls.begin("send", kind="sql", export={"connection": "partner", "path": "a.csv"}, retries=1, **fields)
        until(lambda: stalled)
        assert not (remote / "a.csv").exists()
        (tmp_path / ".env").write_text(f"JOBHOST_CONNECTION_PARTNER={remote.as_uri()}")
        kill_worker(server)
        assert calls.reaches(run_id, "succeeded")["attempt"] == 2
    assert ((remote / "a.csv").read_bytes(), shop.run("TABLE audit")) == (b"note\r\nran\r\n", [("ran",)])
