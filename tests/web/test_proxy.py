import re

import pytest

from jobhost.web.models import sign_in_tries
from tests.support.basics import only_on
from tests.support.installation import PASSWORD

pytestmark = only_on("sqlite")

FORWARDED = {
    "X-Forwarded-For": "203.0.113.9, 198.51.100.7",
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "example.com",
    "X-Forwarded-Prefix": "/ops",
}


def sign_in_through_the_proxy(app, password):
    client = app.test_client(use_cookies=False)
    form = client.get("/sign-in", headers=FORWARDED)
    fields = {"csrf_token": re.search(r'value="(\w{64})"', form.text)[1], "username": "admin", "password": password}
    return client.post("/sign-in", data=fields, headers=FORWARDED | {"Cookie": form.headers["Set-Cookie"]})


@pytest.mark.parametrize("config", [{"JOBHOST_PROXIES": 1}])
def test_every_link_and_the_cookie_follow_the_proxys_prefix(app, signed_in):
    admin = signed_in("admin")
    reply = sign_in_through_the_proxy(app, PASSWORD)
    assert reply.location == "/ops/"
    assert re.search("Secure; HttpOnly; Path=/ops;", reply.headers["Set-Cookie"])

    plain_pages = [each.rule for each in app.url_map.iter_rules() if "GET" in each.methods and "<" not in each.rule]
    for path in plain_pages:
        links = re.findall(r'(?:href|src|action|hx-\w+|data-url)="(/[^"]*)"', admin.get(path, headers=FORWARDED).text)
        assert all(link.startswith("/ops/") for link in links), path
    assert admin.get("/api/v1/openapi.json", headers=FORWARDED).json["servers"] == [{"url": "/ops/api/v1"}]


@pytest.mark.parametrize(("config", "address"), [({}, "127.0.0.1"), ({"JOBHOST_PROXIES": 1}, "198.51.100.7")])
def test_a_forwarded_address_is_believed_only_from_a_declared_proxy(app, host, address):
    sign_in_through_the_proxy(app, "wrong")
    with host.database.read() as connection:
        assert connection.execute(sign_in_tries.select()).one().address == address
