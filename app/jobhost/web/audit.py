"""Who changed what. Each form and admin call is recorded by the web layer itself, so no feature can forget."""

import getpass
import logging
from urllib.parse import unquote

import click
from flask import request

from jobhost.db import now, storable
from jobhost.host import current_host
from jobhost.problems import Unavailable
from jobhost.web.models import audit_log

log = logging.getLogger(__name__)

LONGEST_TEXT = 500


def record(actor: str, via: str, action: str, detail: str = "") -> None:
    entry = {"actor": actor, "via": via, "action": action, "detail": detail}
    row = {name: storable(text[:LONGEST_TEXT]) for name, text in entry.items()}
    try:
        with current_host().database.write() as connection:
            connection.execute(audit_log.insert().values(at=now(), **row))
    except Unavailable:  # The change itself is made, so the caller must not be told that it failed.
        log.error("Could not add to the audit log: %r", row)


def record_command() -> None:
    """For a command that has changed something. Its arguments must hold no secret."""
    context = click.get_current_context()
    arguments = " ".join(str(value) for value in context.params.values() if not isinstance(value, bool))
    record(getpass.getuser(), "command", f"{context.command_path} {arguments}")


def record_request(actor: str, via: str, under: str, detail: str) -> None:
    """The request's path says what was done to what. Its body, which may hold secrets, is left out."""
    path = request.path.removeprefix(under)
    query = unquote(request.query_string.decode(errors="replace"))
    record(actor, via, f"{request.method} {path}{'?' if query else ''}{query}", detail)
