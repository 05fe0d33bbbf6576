"""The lists, their bulk actions, and the pause button."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, NamedTuple

from flask import Response, request
from flask.typing import ResponseReturnValue
from pydantic import Field

from jobhost.db import MAX_ID
from jobhost.fields import Label, Line
from jobhost.host import current_host
from jobhost.mail import actions, evidence, export, search, states, suppression
from jobhost.mail.models import State
from jobhost.mail.pages.blueprint import actor, pages
from jobhost.problems import Invalid
from jobhost.web import PageQuery, flash, go_to, read_query, render
from jobhost.web.formats import plural

Day = Annotated[date, Field(gt=date(1970, 1, 1), lt=date(8999, 1, 1))]


class Listing(NamedTuple):
    endpoint: str
    title: str
    icon: str
    about: str


LISTS: dict[State | None, Listing] = {
    "queued": Listing("queue", "Queue", "clock", "Mail that is waiting, scheduled or between attempts."),
    "succeeded": Listing("succeeded", "Succeeded", "circle-check", "Mail that the relay accepted for every recipient."),
    "failed": Listing(
        "failed", "Failed", "circle-x", "Mail that did not go out, or bounced, for at least one recipient."
    ),
    "cancelled": Listing("cancelled", "Cancelled", "ban", "Mail that was withdrawn before it went out."),
    None: Listing("everything", "All mail", "inbox", "Type an address to see all that was sent to it."),
}


class Filters(PageQuery):
    """A list's form. Its days are in the installation's time zone, and both count."""

    to: Line | None = None
    q: Line | None = None
    tag: Label | None = None
    since: Day | None = None
    until: Day | None = None

    def query(self, state: State | None) -> search.MessageQuery:
        zone = current_host().settings.timezone
        since = datetime.combine(self.since, time(), zone) if self.since else None
        until = datetime.combine(self.until + timedelta(days=1), time(), zone) if self.until else None
        return search.MessageQuery(
            state=state,
            to=self.to,
            q=self.q,
            tag=self.tag,
            since=since,
            until=until,
            limit=self.limit,
            cursor=self.cursor,
        )


class ExportFilters(Filters):
    state: State | None = None


class BulkFilters(Filters):
    state: State
    newest: int = Field(ge=0, le=MAX_ID, description="Mail that arrived after the count was confirmed is left alone.")


def show(state: State | None) -> str:
    try:
        query, errors = read_query(Filters).query(state), {}
    except Invalid as invalid:  # Such as a year that is half typed.
        query, errors = None, invalid.fields
    with current_host().database.read() as connection:
        rows, cursor = search.page(connection, query) if query else ([], None)
        is_whole = not cursor and not (query and query.cursor)
        count = search.count(connection, query) if query and not is_whole else len(rows)
        messages, paused = evidence.summaries(connection, rows), states.status(connection).paused
        address = search.whole_address(query.to) if query and query.to else None
        suppressed = suppression.of_addresses(connection, [address]) if address else []
    filtered = not query or query.narrows_state
    return render(
        "mail/templates/list.html",
        state=state,
        listing=LISTS[state],
        errors=errors,
        filtered=filtered,
        messages=messages,
        count=plural(count, "message").replace(" ", "+ " if filtered and count == search.COUNT_UP_TO else " "),
        cursor=cursor,
        paused=paused,
        addressed={each.id: one for each in messages for one in each.recipients if one.address.casefold() == address},
        suppressed=suppressed,
    )


for _state, _listing in LISTS.items():
    pages.add_url_rule(
        f"/{_listing.endpoint if _state else 'all'}", _listing.endpoint, show, defaults={"state": _state}
    )


@pages.get("/messages.csv")
def messages_csv() -> Response:
    filters = read_query(ExportFilters)
    return export.messages(filters.query(filters.state))


@pages.post("/<any(retry, cancel):verb>")
def act_on_all(verb: str) -> ResponseReturnValue:
    filters = read_query(BulkFilters)
    action, done = (actions.retry, "queued again") if verb == "retry" else (actions.cancel, "cancelled")
    count = actions.apply_to_all(current_host().database, action, filters.query(filters.state), filters.newest, actor())
    flash(f"{plural(count, 'message')} {done}.")
    kept = {name: value for name, value in request.args.items() if value and name not in ("state", "newest")}
    return go_to(f"mail.{LISTS[filters.state].endpoint}", **kept)


@pages.post("/<any(pause, resume):verb>")
def pause_or_resume(verb: str) -> ResponseReturnValue:
    actions.set_paused(current_host().database, verb == "pause")
    return go_to("mail.queue")
