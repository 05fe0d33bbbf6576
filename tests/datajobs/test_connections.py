from pathlib import Path

import pytest

from jobhost.settings.connections import Connection
from tests.support.basics import free_port, only_on
from tests.support.pages import submit


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("postgresql://me:hush@db:5432/shop?sslpassword=hush", "postgresql://me:***@db:5432/shop"),
        ("sftp://me:hu/sh@hush#@host/in", "sftp://me:***@host/in"),
        ("ftp://me:hush?hush@host", "ftp://…"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3Dhush", "mssql+pyodbc:///"),
        ("file:///mnt/share", "file:///mnt/share"),
        ("slack://hush/hush/hush", "slack://…"),
        ("https://hooks.example.com/hush", "https://…"),
        ("Password=hush;Server=tcp://db", "…"),
    ],
)
def test_an_address_holds_no_secret(url, address):
    assert Connection("a", url).address == address


@only_on("sqlite")
def test_the_test_button_reaches_each_database(shop, signed_in):
    assert "Connected in" in submit(signed_in("admin"), "/connections", "/connections/test?name=shop").text


@only_on("sqlite")
def test_failures_are_explained_without_secrets(signed_in, mariadb, tmp_path):
    closed = f"127.0.0.1:{free_port()}"
    cases = {
        "a": (f"postgresql://me:hush@{closed}/shop", "refused"),
        "b": (mariadb.url().replace("root", "root:hush"), "Access denied"),
        "c": (f"postgresql://me:a@hush@{closed}/shop", "percent-encode"),
        "d": (f"sftp://me:hush/hush@{closed}", "percent-encode"),
        "e": (f"sftp://me:hush@{closed}?pin=1", "the options after ? are"),
        "f": (f"sqlite:///{tmp_path}/absent", "no database file"),
        "g": (f"file://{tmp_path}/absent", "no folder"),
        "h": ("slack://hush", "must start with one of"),
    }
    admin = signed_in("admin")
    Path(".env").write_text("".join(f"JOBHOST_CONNECTION_{name.upper()}={url}\n" for name, (url, _) in cases.items()))
    assert "hush" not in admin.get("/connections").text
    for name, (_, message) in cases.items():
        reply = submit(admin, "/connections", f"/connections/test?name={name}").text
        assert message in reply
        assert "hush" not in reply
    assert signed_in("viewer").get("/connections").status_code == 403
