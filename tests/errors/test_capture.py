from tests.support.basics import only_on, until
from tests.support.installation import Client


@only_on("sqlite")
def test_the_apps_own_exceptions_are_stored_and_go_to_alert_to(installation, relay):
    installation.configure(SMTP_URL=relay.url, ALERT_TO="ops@example.com")
    server = installation.gunicorn(app="tests.apps.failing_shop:app", workers=1)
    api, visitor = installation.api(server, "/jobhost"), Client(server.url)
    assert visitor.get("/nowhere").status_code == 404
    for number in (17, 18):
        reply = visitor.post(f"/orders/{number}?token=hunter2", data={"pin": "hunter2"}, cookies={"a": "hunter2"})
        assert reply.status_code == 500

    until(lambda: relay.mails and [each["count"] for each in api.get("/error-groups").json()["data"]] == [2])
    assert [mail.parsed["Subject"] for mail in relay.mails] == ["[app] New error: LookupError: order 17 not found"]
    assert api.get("/error-groups/1").json()["place"] == "tests.apps.failing_shop in pay"
    samples = api.get("/error-groups/1/samples").text
    assert "raise LookupError" in samples and "hunter2" not in samples
    assert api.get("/projects/app").json()["dsn"].endswith(f"@127.0.0.1:{server.port}/jobhost/1")
