import subprocess
import sys

import pytest
from flask import Flask

from jobhost import Jobhost, create_app
from jobhost.problems import Misconfigured
from tests.support.basics import only_on
from tests.support.redis import Redis

CODES = {"table": "shop.error_code", "key": "ErrorCode", "queue": "canal"}
AMQP_URL = "amqp://127.0.0.1:1"  # No host is started, so nothing connects to it.


@pytest.fixture
def config():
    return {}


async def coroutine(_message):
    pass


@only_on("sqlite")
def test_without_urls_nothing_starts_and_a_mirror_says_what_it_lacks(jobhost, host, api, signed_in, caplog):
    services = set(host.services)
    codes = jobhost.mirror("codes", **CODES)
    jobhost.consume("orders", print)
    assert set(host.services) == services
    lack = "Set JOBHOST_AMQP_URL and JOBHOST_REDIS_URL."
    with pytest.raises(Misconfigured, match=lack):
        codes.get("E1")
    reply = api.get("/api/v1/cache/codes/E1")
    assert reply.status_code == 503 and lack in reply.json["detail"]
    assert lack in caplog.text
    viewer = signed_in("viewer")
    assert lack in viewer.get("/cache").text and lack in viewer.get("/cache/codes").text


def test_unused_it_imports_none_of_its_libraries():
    code = "import sys, jobhost; jobhost.create_app(check_schema=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pika", "redis", "cachetools", "pymysql"} & set(loaded)


def test_one_extension_serves_several_apps_in_turn(tmp_path):
    jobhost = Jobhost()
    codes = jobhost.mirror("codes", **CODES)
    with pytest.raises(Misconfigured, match="no app yet"):
        codes.get("E1")
    with Redis(tmp_path, durable=False) as redis:
        apps = [Flask(__name__), Flask(__name__)]
        for number, app in enumerate(apps):
            app.config.update(JOBHOST_AMQP_URL=AMQP_URL, JOBHOST_REDIS_URL=f"{redis.url[:-1]}{number}")
            jobhost.init_app(app)
            assert jobhost.mirror("codes", **CODES) is codes
            jobhost.consume("orders", print)
            assert {"consumer of canal", "consumer of orders"} <= set(app.extensions["jobhost.host"].services)
        redis.client.hset("jobhost:cache:codes", "E1", '"first app"')
        assert codes.get("E1") is None
        with apps[0].app_context():
            assert codes.get("E1") == "first app"


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda host: host.mirror("a:b", **CODES), "name"),
        (lambda host: host.mirror("a", **{**CODES, "table": "error_code"}), "shop.error_code"),
        (lambda host: host.mirror("a", **{**CODES, "key": []}), "key"),
        (lambda host: host.mirror("codes", **CODES, source="shop"), "Two mirrors"),
        (lambda host: host.mirror("a", **{**CODES, "queue": "orders"}), "already has a consumer"),
        (lambda host: host.consume("canal", print), "already has a consumer"),
        (lambda host: host.consume("orders", repr), "already has a consumer"),
        (lambda host: host.consume("a", coroutine), "plain function"),
        (lambda host: host.consume("", print), "queue"),
    ],
)
def test_a_wrong_declaration_fails_at_once(declare, words):
    jobhost = Jobhost()
    jobhost.mirror("codes", **CODES)
    jobhost.consume("orders", print)
    with pytest.raises(Misconfigured, match=words):
        declare(jobhost)


@pytest.mark.parametrize("setting", ["JOBHOST_AMQP_URL", "JOBHOST_REDIS_URL"])
@pytest.mark.parametrize("url", ["127.0.0.1", "amqp://me:hunter2/@127.0.0.1", "redis://me:hunter2/@127.0.0.1"])
def test_a_wrong_url_is_named_without_its_password(setting, url):
    config = {"JOBHOST_AMQP_URL": AMQP_URL, "JOBHOST_REDIS_URL": "redis://127.0.0.1:1", setting: url}
    with pytest.raises(Misconfigured, match=setting) as caught:
        create_app(config, check_schema=False).extensions["jobhost"].mirror("codes", **CODES)
    assert "hunter2" not in str(caught.value)
