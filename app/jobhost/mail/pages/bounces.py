"""The lists of reports and of suppressed addresses."""

from flask import Response, request
from flask.typing import ResponseReturnValue

from jobhost.host import current_host
from jobhost.mail import export, suppression
from jobhost.mail.bounces import archive
from jobhost.mail.models import mailbox
from jobhost.mail.pages.blueprint import pages
from jobhost.web import admin_only, flash, go_to, read_query, render
from jobhost.web.formats import plural


@pages.get("/bounces")
def bounces() -> str:
    with current_host().database.read() as connection:
        page = archive.page(connection, read_query(archive.ReportQuery))
        read_at = connection.execute(mailbox.select()).one().read_at
    return render("mail/templates/bounces.html", page=page, read_at=read_at)


@pages.get("/bounces.csv")
def bounces_csv() -> Response:
    return export.reports(read_query(archive.ReportQuery))


@pages.get("/bounces/<id:id>/source")
@admin_only
def bounce_source(id: int) -> Response:
    with current_host().database.read() as connection:
        return Response(archive.source(connection, id), content_type="text/plain; charset=utf-8")


@pages.post("/bounces/dismiss")
def dismiss_bounces() -> ResponseReturnValue:
    ids = [int(each) for each in request.args.get("ids", "").split(",") if each.isdecimal() and len(each) <= 18]
    flash(f"{plural(archive.dismiss(current_host().database, ids), 'report')} dismissed.")
    return go_to("mail.bounces", state="unmatched")


@pages.get("/suppressed")
def suppressed() -> str:
    with current_host().database.read() as connection:
        page = suppression.page(connection, read_query(suppression.SuppressionQuery))
    return render("mail/templates/suppressed.html", page=page)


@pages.get("/suppressed.csv")
def suppressed_csv() -> Response:
    return export.suppressions(read_query(suppression.SuppressionQuery))


@pages.post("/suppressed/<id:id>/clear")
def clear_suppression(id: int) -> ResponseReturnValue:
    flash(f"{suppression.clear(current_host().database, id).address} can be mailed again.")
    message = request.args.get("message", type=int)
    return go_to("mail.message", id=message) if message else go_to("mail.suppressed")
