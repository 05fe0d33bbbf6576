import subprocess
import sys

import pytest

from jobhost import create_app
from jobhost.problems import Misconfigured
from tests.alerts.support import with_settings
from tests.support.basics import only_on
from tests.support.pages import submit


def test_a_project_keeps_its_token_until_it_is_given_another(monitor):
    first = monitor.project()
    assert first["dsn"].startswith("http://") and first["dsn"].endswith(f"@localhost/{first['id']}")
    assert monitor.project(notify="bob@example.com") == {**first, "notify": ["bob@example.com"]}

    changed = monitor.project(token="5f0c-brought/along")
    assert changed["token"] == "5f0c-brought/along" and changed["dsn"] != first["dsn"]
    assert monitor.call("PUT", "/projects/other", {"token": changed["token"]}, 422)["errors"][0]["field"] == "token"
    assert monitor.get("/projects")["data"] == [changed]

    monitor.call("DELETE", "/projects/shop", status=204)
    monitor.call("GET", "/projects/shop", status=404)
    monitor.call("GET", "/projects/%00", status=404)


@only_on("sqlite")
@with_settings(PUBLIC_URL="https://example.com/jobhost")
def test_the_dsn_follows_the_public_url(monitor):
    assert monitor.project()["dsn"].endswith("@example.com/jobhost/1")


@only_on("sqlite")
def test_bad_input_names_its_field_and_quotes_no_secret(monitor):
    for name, body, field in [
        ("shop", {"notify": ["not an address@"]}, "notify"),
        ("shop", {"notify": ["nowhere"]}, "notify"),
        ("shop", {"notify": ["slack://s3cret@host/x"]}, "notify"),
        ("shop", {"notify": [f"u{n}@example.com" for n in range(51)]}, "notify"),
        ("shop", {"rate": "often"}, "rate"),
        ("shop", {"token": "two words"}, "token"),
        ("two words", {}, "name"),
    ]:
        problem = monitor.call("PUT", f"/projects/{name}", body, 422)
        assert problem["errors"][0]["field"] == field and "s3cret" not in str(problem)


def test_a_bad_alert_to_stops_the_start():
    with pytest.raises(Misconfigured, match="JOBHOST_ALERT_TO"):
        create_app({"JOBHOST_ALERT_TO": "ops@"}, check_schema=False)


def test_the_pages_manage_a_project_and_hide_its_token_from_viewers(monitor, signed_in):
    admin, viewer = signed_in("admin"), signed_in("viewer")
    assert submit(admin, "/projects", name="shop", notify="a@example.com, b@example.com").status_code == 303
    assert submit(admin, "/projects", name="shop").status_code == 422
    assert submit(admin, "/projects/shop", notify="a@example.com", rate="10/second").status_code == 303
    project = monitor.get("/projects/shop")
    assert (project["notify"], project["rate"]) == (["a@example.com"], "10/second")
    for secret in (project["token"], project["dsn"]):
        assert secret in admin.get("/projects/shop").text
        assert secret not in viewer.get("/projects/shop").text

    assert submit(admin, "/projects/shop", "/projects/shop/test").location == "/alerts/1"
    submit(admin, "/projects/shop", "/projects/shop/rotate")
    assert monitor.get("/projects/shop")["token"] != project["token"]
    submit(admin, "/projects/shop", "/projects/shop/delete")
    assert monitor.get("/projects")["data"] == []


def test_unused_features_import_no_heavy_library():
    program = "import sys, jobhost; jobhost.create_app(check_schema=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "jobhost.checks" in loaded and not {"aiohttp", "apprise", "redis"} & set(loaded)
