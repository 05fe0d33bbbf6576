"""Jobhost as a guest in an existing app."""

import shutil

import pytest
import sqlalchemy as sa
from flask import Flask
from flask_sqlalchemy import SQLAlchemy

from jobhost import Jobhost, send_mail
from jobhost.mail.models import messages
from jobhost.problems import Misconfigured
from tests.support.basics import only_on, until
from tests.support.installation import PASSWORD, ROOT, Client, Installation
from tests.support.pages import csrf_token
from tests.support.relay import Relay


@pytest.fixture
def shop(tmp_path, database_url):
    with Installation(tmp_path, database_url) as installation:
        shutil.copy(ROOT / "tests/apps/shop/app.py", tmp_path)
        installation.env["SHOP_DATABASE"] = installation.env.pop("JOBHOST_DATABASE_URL")
        yield installation
        print(installation.logs())


def flask(shop, *arguments):
    done = shop.run("flask", "--app", "app", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_their_migrations_ignore_our_tables_and_mail_follows_their_transaction(shop):
    flask(shop, "jobhost", "db", "upgrade")
    flask(shop, "db", "init")
    assert "jobhost_" not in flask(shop, "db", "migrate")
    [migration] = (shop.folder / "migrations/versions").glob("*.py")
    assert "'order'" in migration.read_text()
    assert "jobhost" not in migration.read_text()
    flask(shop, "db", "upgrade")

    with Relay() as relay:
        shop.configure(SMTP_URL=relay.url)
        site = Client(shop.gunicorn(app="app:app", config=(), workers=1).url)
        assert site.get("/order?to=declined@x.test&declined").status_code == 409
        assert site.get("/order?to=paid@x.test").text == "1"
        assert until(relay.delivered) == ["paid@x.test"]
    assert len(shop.query(messages.select())) == 1


@only_on("sqlite")
def test_their_site_is_as_it_was_before_and_after_our_tables_exist(shop):
    server = shop.gunicorn(app="app:app", config=(), workers=1, wait=False)
    until(lambda: server.status("/") == 200)
    site = Client(server.url)
    for path in ("/jobhost/healthz", "/jobhost/api/v1/messages", "/jobhost/sign-in"):
        assert (site.get(path).status_code, "flask jobhost db upgrade" in site.get(path).text) == (503, True)

    flask(shop, "jobhost", "db", "upgrade")
    until(lambda: server.status("/jobhost/healthz") == 200)

    home = site.get("/")
    assert home.text == "Welcome"
    assert not {"Content-Security-Policy", "Set-Cookie", "Cache-Control"} & set(home.headers)
    assert site.get("/healthz").text == "The shop has no such page"
    api = shop.api(server, "/jobhost")
    assert api.get("/messages/1").json()["status"] == 404
    assert api.post("/messages", json={"from": "a@x.test", "to": "b@x.test", "text": "x" * 5000}).status_code == 202

    shop.add_user("admin")
    token = csrf_token(site, "/jobhost/")
    site.post("/jobhost/sign-in", data={"csrf_token": token, "username": "admin", "password": PASSWORD})
    assert "1 message" in site.get("/jobhost/mail/queue").text
    assert [(cookie.name, cookie.path) for cookie in site.cookies] == [("jobhost_session", "/jobhost")]
    assert site.get("/account", allow_redirects=False).status_code == 302


@only_on("sqlite")
def test_their_sign_in_can_replace_ours(shop):
    shop.migrate()
    shop.env["SHOP_SIGN_IN"] = "1"
    site = Client(shop.gunicorn(app="app:app", config=(), workers=1).url)
    assert site.get("/jobhost/host", allow_redirects=False).headers["Location"].startswith("/login")
    site.get("/login")
    assert "API keys" in site.get("/jobhost/access").text
    assert site.post("/jobhost/mail/pause").status_code == 400
    assert site.get("/jobhost/sign-in").status_code == 404


def app_under_test(**options):
    app = Flask("shop")
    app.config.update(TESTING=True, SQLALCHEMY_DATABASE_URI="sqlite://", JOBHOST_MAIL_FROM="shop@example.com")
    db = SQLAlchemy(app)
    Jobhost(**options).init_app(app, db)
    return app, db


@pytest.mark.parametrize(("answer", "status"), [(True, 200), ("viewer", 403), (False, 403), (None, 403), ("no", 500)])
def test_only_a_clear_yes_from_authorize_admits(answer, status):
    app, _ = app_under_test(authorize=lambda: answer, url_prefix="/ops/")
    assert app.test_client().get("/ops/access").status_code == status


def test_an_app_with_a_database_in_memory_gets_a_throwaway_outbox_and_keeps_its_engine(tmp_path):
    app, db = app_under_test()
    with app.app_context():
        queued = send_mail(to="a@example.com", text="Hi")
        db.session.commit()
        assert queued.id == 1
        assert db.session.scalar(sa.text("PRAGMA foreign_keys")) == 0
        assert not db.metadata.tables
    assert not list(tmp_path.iterdir())


def test_a_missing_module_or_a_wrong_order_is_named():
    app = Flask("shop")
    with pytest.raises(Misconfigured, match=r"db\.init_app"):
        Jobhost(app, SQLAlchemy())
    app.config["JOBHOST_MODULES"] = "no_such_module"
    with pytest.raises(Misconfigured, match="JOBHOST_MODULES: cannot import no_such_module"):
        Jobhost(app)
