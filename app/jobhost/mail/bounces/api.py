"""The /bounces and /suppressions calls."""

from pydantic import BaseModel, Field

from jobhost.host import current_host
from jobhost.mail import suppression
from jobhost.mail.bounces import archive, intake
from jobhost.mail.bounces.report import Kind, read_report
from jobhost.web import Api, Page

api = Api("Bounces")


class Taken(BaseModel):
    kind: Kind = Field(description="Only a `report` is kept, or changes anything.")
    id: int | None = None
    matched: bool = Field(default=False, description="It is about mail that was sent from here.")
    recipients: list[archive.Addressee] = Field(default=[], description="Those for whom it failed or is delayed.")


@api.route("POST", "/bounces", accepts="message/rfc822")
def take_bounce(body: bytes) -> Taken:
    """Hand in a returned mail

    Handing in the same one again gets the same answer, and changes nothing.
    """
    report, database = read_report(body), current_host().database
    if report.kind != "report":
        return Taken(kind=report.kind)
    report_id = intake.take(database, report, body)
    with database.read() as connection:
        stored = archive.load(connection, report_id)
    bounced = [each for each in stored.findings if each.action in ("failed", "delayed")]
    return Taken(kind="report", id=report_id, matched=stored.state == "matched", recipients=bounced)


@api.route("GET", "/bounces")
def list_bounces(query: archive.ReportQuery) -> Page[archive.StoredReport]:
    """List bounces and other reports, newest first"""
    with current_host().database.read() as connection:
        return archive.page(connection, query)


@api.route("GET", "/suppressions")
def list_suppressions(query: suppression.SuppressionQuery) -> Page[suppression.Suppression]:
    """List the addresses that are not mailed, newest first"""
    with current_host().database.read() as connection:
        return suppression.page(connection, query)


@api.route("DELETE", "/suppressions/<id:id>", status=204)
def clear_suppression(id: int) -> None:
    """Let an address be mailed again"""
    suppression.clear(current_host().database, id)
