"""The outbox: accept, compose, dispatch, evidence, bounces."""

import click

from jobhost.host import Host
from jobhost.mail import api, commands, pages, retention, text_index
from jobhost.mail.bounces import api as bounces_api
from jobhost.mail.dispatch import Dispatcher
from jobhost.mail.outbox import EXTENSION, Outbox, send_mail
from jobhost.web import Site

__all__ = ["COMMANDS", "install", "send_mail"]

COMMANDS: list[click.Command] = [commands.mail]


def install(host: Host, site: Site) -> None:
    host.app.extensions[EXTENSION] = outbox = Outbox(host)
    if host.settings.trial:
        from jobhost.mail.trial import TrialDispatcher  # Only a trial needs aiosmtpd.

        host.add_service(TrialDispatcher(host, outbox.return_path))
    else:
        host.add_service(Dispatcher(host, outbox.return_path))
    if folder := host.settings.imap_url:
        from jobhost.mail.bounces.reader import MailboxReader  # Only a mailbox needs imapclient.

        host.add_service(MailboxReader(host, folder))
    host.housekeeping.chores += (text_index.keep_up, retention.tidy)
    site.add(api=api.api, pages=[pages.pages], layout=pages.layout)
    site.add(api=bounces_api.api)
