"""The `mail` command."""

from contextlib import ExitStack

import click

from jobhost.host import current_host
from jobhost.mail import diagnosis
from jobhost.mail.compose import Draft
from jobhost.mail.outbox import current_outbox
from jobhost.problems import naming_fields
from jobhost.web import audit

TEST_MAIL = {"subject": "A test from Jobhost", "text": "This mail shows that Jobhost can send through your relay.\n"}


@click.group()
def mail() -> None:
    """Look into the sending of mail."""


@mail.command("test")
@click.argument("address")
@click.option("--from", "sender", metavar="ADDRESS", help="By default, JOBHOST_MAIL_FROM.")
def send_test(address: str, sender: str | None) -> None:
    """Send a mail to ADDRESS past the queue, and show the SMTP conversation without its secrets."""
    settings, outbox = current_host().settings, current_outbox()
    with ExitStack() as stack:
        if settings.trial:
            from jobhost.mail.trial import TrialRelay  # Only a trial needs aiosmtpd.

            stack.callback((trial := TrialRelay(settings)).close)
        relay = trial.address if settings.trial else diagnosis.configured_relay(settings)
        with naming_fields():
            letter = outbox.compose(Draft.model_validate({"to": address, "from": sender, **TEST_MAIL}))
        diagnosis.send_directly(relay, outbox.return_path or letter.sender, letter, click.echo)
    audit.record_command()
    click.echo("The relay accepted the mail. If it does not arrive, look in the spam folder, and for a bounce.")
