"""`jobhost serve`: migrate, tell a newcomer how to get in, and become gunicorn."""

import json
import os
import shlex
import socket
import sys

import click

from jobhost.db import schema
from jobhost.host import Host, current_host
from jobhost.web import users
from jobhost.web.api import current_keys
from jobhost.web.keys import NewKey
from jobhost.web.tokens import derive


@click.command()
@click.option("--bind", default="127.0.0.1:8000", show_default=True, metavar="HOST:PORT")
@click.option("--workers", default=2, show_default=True, type=click.IntRange(1))
def serve(bind: str, workers: int) -> None:
    """Migrate, then run gunicorn."""
    host = current_host()
    url = _check_address(bind)
    schema.upgrade(host.database)
    _welcome(host, url)
    gunicorn = [sys.executable, "-m", "gunicorn", "--config", "python:jobhost.gunicorn_config"]
    os.execv(sys.executable, [*gunicorn, "--bind", bind, "--workers", str(workers), "jobhost:create_app()"])  # noqa: S606


def _check_address(bind: str) -> str:
    """Fail before the only sight of the first password scrolls away behind gunicorn's retries."""
    name, _, port = bind.rpartition(":")
    if not port.isdecimal() or not 0 < int(port) < 65536:
        raise click.BadParameter("write HOST:PORT, such as 127.0.0.1:8000", param_hint="--bind")
    try:
        socket.create_server(
            (name.strip("[]"), int(port)), family=socket.AF_INET6 if ":" in name else socket.AF_INET
        ).close()
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {bind}: {error.strerror}. Choose another with --bind.") from None
    return f"http://{'127.0.0.1' if name in ('', '0.0.0.0', '[::]') else name}:{port}"  # noqa: S104


def _welcome(host: Host, url: str) -> None:
    settings = host.settings
    lines = ["", f"Jobhost{' (trial)' if settings.trial else ''}: {url}", ""]
    first_start = not users.everyone(host.database)
    if first_start:
        admin = users.NewUser(name="admin", role="admin")
        users.add(host.database, admin)
        lines += [
            "Sign in. The password is shown only this once.",
            "  user: admin",
            f"  password: {admin.password}",
            "",
        ]
    mail = {"to": "you@example.com", "subject": "Hello", "text": "It works."}
    if not (settings.mail_from or settings.trial):
        mail["from"] = "you@example.com"
    lines += [
        "Send a mail:",
        f'  curl {url}/api/v1/messages -H "Authorization: Bearer {_example_key(host, first_start)}"'
        f" -H 'Content-Type: application/json' -d '{json.dumps(mail)}'",
        "",
    ]
    if settings.trial:
        lines += [f"The trial delivers to {settings.home / 'Maildir'}. No mail leaves this machine.", ""]
    click.echo("\n".join(lines))


def _example_key(host: Host, first_start: bool) -> str:
    keys, new = current_keys(), NewKey(name="Example", scope="mail")
    if host.settings.trial:
        token = keys.create(new, derive(host.settings.secret, "example key")[:48])
        return token if keys.find(token) else keys.create(new)
    if first_start:
        return keys.create(new)
    # A real installation's output goes to a log, which should not get a live key at every start.
    return f"$({shlex.quote(sys.executable)} -m jobhost key create Example --scope mail)"
