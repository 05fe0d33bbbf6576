"""The compose form."""

from contextlib import suppress
from datetime import datetime

from flask import request
from flask.typing import ResponseReturnValue

from jobhost.host import current_host
from jobhost.mail.accept import Submission
from jobhost.mail.compose import Draft
from jobhost.mail.outbox import current_outbox
from jobhost.mail.pages.blueprint import pages
from jobhost.problems import Invalid
from jobhost.web import admin_only, go_to, read_form, render


@pages.route("/compose", methods=["GET", "POST"])
@admin_only
def compose() -> ResponseReturnValue:
    outbox, errors = current_outbox(), {}
    if request.method == "POST":
        files = [
            {"filename": each.filename, "content": each.read()} for each in request.files.getlist("attachments") if each
        ]
        try:
            draft = read_form(Draft, attachments=files, send_at=_send_at())
            [message] = outbox.submit(Submission([outbox.compose(draft)]))
            return go_to("mail.message", id=message)
        except Invalid as invalid:
            errors = invalid.fields
    return render("mail/templates/compose.html", errors=errors, sender=outbox.default_sender), 422 if errors else 200


def _send_at() -> datetime | str:
    """A browser's date field has no zone."""
    typed = request.form.get("send_at", "")
    with suppress(ValueError):
        return datetime.fromisoformat(typed).replace(tzinfo=current_host().settings.timezone)
    return typed
