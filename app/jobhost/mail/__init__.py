"""The outbox: accept, compose, dispatch, evidence."""

import click

from jobhost.host import Host
from jobhost.mail import api, commands, pages
from jobhost.mail.dispatch import Dispatcher
from jobhost.mail.outbox import EXTENSION, Outbox, send_mail
from jobhost.web import Site

__all__ = ["COMMANDS", "install", "send_mail"]

COMMANDS: list[click.Command] = [commands.mail]


def install(host: Host, site: Site) -> None:
    host.app.extensions[EXTENSION] = Outbox(host)
    if host.settings.trial:
        from jobhost.mail.trial import TrialDispatcher  # Only a trial needs aiosmtpd.

        host.add_service(TrialDispatcher(host))
    else:
        host.add_service(Dispatcher(host))
    site.add(api=api.api, pages=[pages.pages], layout=pages.layout)
