import re

import pytest

from jobhost.web import users
from tests.support.basics import only_on
from tests.support.installation import PASSWORD
from tests.support.pages import submit

OPEN = {
    "jobhost.static",
    "jobhost.asset",
    "jobhost.host.swagger_file",
    "jobhost.host.health.healthz",
    "jobhost_api.unknown",
}


def routes(app):
    """Each method and a matching path, for every route that should be closed."""
    for rule in app.url_map.iter_rules():
        if rule.endpoint not in OPEN and rule.rule != "/sign-in" and not rule.endpoint.startswith("jobhost_open."):
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                yield method, re.sub(r"<any\('?([^,')]+)[^>]*>|<[^>]+>", lambda found: found[1] or "1", rule.rule)


@only_on("sqlite")
def test_every_route_needs_a_session_or_a_key(app):
    for method, path in routes(app):
        reply = app.test_client().open(path, method=method)
        assert reply.status_code == 401 or (reply.location or "").startswith("/sign-in"), (method, path)


@only_on("sqlite")
def test_every_form_needs_an_admin_and_its_csrf_token(app, signed_in):
    admin, viewer = signed_in("admin"), signed_in("viewer")
    for path in [path for method, path in routes(app) if method == "POST" and not path.startswith("/api/")]:
        assert admin.post(path).status_code == 400, path
        if path not in ("/sign-out", "/password"):
            assert submit(viewer, "/host", path).status_code == 403, path
    assert viewer.get("/access").status_code == 403
    assert app.test_client().post("/sign-in", data={"username": "admin", "password": PASSWORD}).status_code == 400


def test_guessing_is_throttled_without_locking_out_other_addresses(app, signed_in):
    signed_in("admin")
    client = app.test_client()
    guesses = [submit(client, "/sign-in", username="Admin", password=guess) for guess in [*"abcde", PASSWORD]]
    assert [reply.status_code for reply in guesses] == [401] * 5 + [429]
    client.environ_base["REMOTE_ADDR"] = "127.0.0.2"
    assert submit(client, "/sign-in", username="admin", password=PASSWORD).status_code == 303


@only_on("sqlite")
@pytest.mark.parametrize(
    ("target", "reached"),
    [
        ("/host", "/host"),
        ("//evil.test", "/"),
        ("/%5Cevil.test", "/"),
        ("/%09/evil.test", "/"),
        ("http://evil.test", "/"),
    ],
)
def test_sign_in_returns_only_to_this_site(app, signed_in, target, reached):
    signed_in("admin")
    assert submit(app.test_client(), f"/sign-in?next={target}", username="admin", password=PASSWORD).location == reached


def test_signing_out_ends_the_session_for_a_copied_cookie_too(app, signed_in):
    client, copy = signed_in("viewer"), app.test_client()
    copy.set_cookie("jobhost_session", client.get_cookie("jobhost_session").value)
    assert copy.get("/host").status_code == 200
    submit(client, "/host", "/sign-out")
    assert copy.get("/host").status_code == 302


def test_a_new_password_signs_out_other_sessions(app, host, signed_in):
    client, other = signed_in("viewer"), app.test_client()
    submit(other, "/sign-in", username="viewer", password=PASSWORD)
    assert submit(client, "/password", current="wrong", password="a much better one").status_code == 422
    assert submit(client, "/password", current=PASSWORD, password="short").status_code == 422
    assert submit(client, "/password", current=PASSWORD, password="a much better one").status_code == 303
    assert (client.get("/host").status_code, other.get("/host").status_code) == (200, 302)
    assert users.authenticate(host.database, "viewer", "a much better one")


def test_a_key_is_shown_once_and_dies_when_revoked(app, signed_in):
    admin = signed_in("admin")
    key = re.search(r'id="secret">(\w+)<', submit(admin, "/access", "/access/keys", name="shop", scope="mail").text)[1]

    def call():
        return app.test_client().get("/api/v1/openapi.json", headers={"Authorization": f"Bearer {key}"}).status_code

    assert key not in admin.get("/access").text
    assert call() == 200
    submit(admin, "/access", "/access/keys/1/revoke")
    assert call() == 401


def test_an_admin_adds_and_removes_users_but_not_themselves(host, signed_in):
    admin = signed_in("admin")
    added = submit(admin, "/access", "/access/users", name="Support", role="viewer")
    assert users.authenticate(host.database, "support", re.search(r'id="secret">(\w+)<', added.text)[1])
    assert submit(admin, "/access", "/access/users", name="support", role="admin").status_code == 422
    assert submit(admin, "/access", "/access/users/remove?name=admin").status_code == 409
    assert submit(admin, "/access", "/access/users/remove?name=support").status_code == 303
    assert [user.name for user in users.everyone(host.database)] == ["admin"]
