from pathlib import Path

import pytest

from jobhost.problems import Misconfigured
from jobhost.settings import Settings
from jobhost.settings.connections import find_connection


def test_config_wins_over_the_environment_and_that_over_the_env_file(monkeypatch):
    lines = [
        "JOBHOST_MODULES=a, b",
        "JOBHOST_STOP_TIMEOUT=1",
        "JOBHOST_MAIL_CONNECTIONS=1",
        "JOBHOST_MAIL_RATE=",
        "OTHER=1",
    ]
    Path(".env").write_bytes("\r\n".join(lines).encode("utf-8-sig"))  # As Notepad saves it.
    monkeypatch.setenv("JOBHOST_STOP_TIMEOUT", "2")
    monkeypatch.setenv("JOBHOST_MAIL_CONNECTIONS", "2")
    settings = Settings.load({"JOBHOST_MAIL_CONNECTIONS": 3})
    assert (settings.modules, settings.stop_timeout, settings.mail_connections) == (["a", "b"], 2, 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SMTP_URL", "http://user:hunter2@host"),
        ("SMTP_URL", "smtp://user:hunter2/x@host"),
        ("SMTP_URL", "smtp://user:hunter2@host?tsl=none"),
        ("SMTP_URL", "smtp://user:hunter2@host?ca_file=absent.pem"),
        ("MAIL_RATE", "fast"),
        ("MAIL_CONNECTIONS", "0"),
        ("MAIL_RETRY_DELAYS", "60,soon"),
        ("TIMEZONE", "Mars/Olympus"),
    ],
)
def test_a_bad_setting_is_named_without_its_secret(monkeypatch, name, value):
    monkeypatch.setenv(f"JOBHOST_{name}", value)
    with pytest.raises(Misconfigured, match=f"JOBHOST_{name}") as caught:
        Settings.load({})
    assert "hunter2" not in str(caught.value)


def test_the_generated_secret_is_private_and_lasts():
    assert Settings.load({}).secret == Settings.load({}).secret != Settings.load({"JOBHOST_TRIAL": True}).secret
    assert Path("instance/jobhost.secret").stat().st_mode & 0o077 == 0


def test_a_connection_added_to_the_env_file_is_found_and_its_secrets_are_hidden():
    with pytest.raises(Misconfigured, match="JOBHOST_CONNECTION_BANK"):
        find_connection({}, "bank")
    Path(".env").write_text("JOBHOST_CONNECTION_BANK=sftp://ops:p%40ss@host/in?passphrase=sesame")
    assert find_connection({}, "Bank").redact("ops: p@ss, p%40ss, sesame") == "ops: ***, ***, ***"
