"""Finding error groups, and changing their state."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, get_args

import sqlalchemy as sa
from pydantic import BaseModel, Field

from jobhost.alerts.models import projects
from jobhost.db import MAX_ID, now, one_of
from jobhost.errors.arrival import read_sample
from jobhost.errors.event import Event
from jobhost.errors.models import State, groups, hours, samples
from jobhost.fields import Label, Line
from jobhost.problems import NotFound
from jobhost.web import PageQuery

STATE_AFTER: dict[str, State] = {"resolve": "resolved", "mute": "muted", "reopen": "open"}

_named = sa.select(
    *groups.c["id", "title", "place", "state", "count", "first_seen", "last_seen"], projects.c.name.label("project")
).join(projects)


class Group(BaseModel):
    id: int
    project: str
    title: str
    place: str = Field(description="The function that failed, if it is known.")
    count: int
    state: State = Field(description="A resolved group reopens and alerts when it recurs. A muted one only counts.")
    first_seen: datetime
    last_seen: datetime

    @classmethod
    def of(cls, row: Any) -> "Group":
        return cls.model_validate(row._asdict())


class GroupQuery(PageQuery):
    project: Label | None = None
    state: State | None = None
    q: Line | None = Field(default=None, description="Any part of the title.")


def matches(query: GroupQuery) -> sa.Select[*tuple[Any, ...]]:
    return _named.where(*_conditions(query))


def latest(connection: sa.Connection, query: GroupQuery) -> tuple[list[Group], int | None]:
    """A page, by latest event, and the next cursor. That order keeps changing, so here the cursor is an offset."""
    start = query.cursor or 0
    end, order = min(start + query.limit, MAX_ID - 1), (groups.c.last_seen, groups.c.id)
    keys = sa.select(*order).where(*_conditions(query)).order_by(*(each.desc() for each in order)).limit(end + 1)
    states = [query.state] if query.state else get_args(State)  # The index has each state apart.
    merged = sa.union_all(*(keys.where(groups.c.state == state).subquery().select() for state in states))
    page = merged.order_by(sa.desc("last_seen"), sa.desc("id")).offset(start).limit(query.limit + 1)
    ids = [row.id for row in connection.execute(page)]
    found = {row.id: Group.of(row) for row in connection.execute(_named.where(one_of(groups.c.id)), {"ids": ids})}
    return [found[id] for id in ids[: query.limit]], end if len(ids) > query.limit else None


def find(connection: sa.Connection, group_id: int) -> Group:
    if row := connection.execute(_named.where(groups.c.id == group_id)).first():
        return Group.of(row)
    raise NotFound("There is no such error group. It may have been purged.")


def act(connection: sa.Connection, group_id: int, verb: str) -> Group:
    connection.execute(groups.update().where(groups.c.id == group_id).values(state=STATE_AFTER[verb]))
    return find(connection, group_id)


def trends(connection: sa.Connection, ids: Sequence[int], length: int) -> dict[int, dict[datetime, int]]:
    """For each group, its count in each of the last `length` hours, oldest first."""
    this_hour = now().replace(minute=0, second=0, microsecond=0)
    span = [this_hour - timedelta(hours=back) for back in reversed(range(length))]
    found = {group_id: dict.fromkeys(span, 0) for group_id in ids}
    counted = sa.select(*hours.c["error_group", "hour", "count"]).where(one_of(hours.c.error_group))
    for group_id, hour, count in connection.execute(
        counted.where(hours.c.hour.between(span[0], span[-1])), {"ids": ids}
    ):
        found[group_id][hour] = count
    return found


def kept_samples(connection: sa.Connection, group_id: int) -> Sequence[Any]:
    """The `number` and `received_at` of each, newest first."""
    kept = sa.select(samples.c.number, samples.c.received_at).where(samples.c.error_group == group_id)
    return connection.execute(kept.order_by(samples.c.number.desc())).all()


def sample(connection: sa.Connection, group_id: int, number: int) -> Event:
    this = sa.select(samples.c.data).where(samples.c.error_group == group_id, samples.c.number == number)
    return read_sample(connection.execute(this).scalar_one())


def _conditions(query: GroupQuery) -> Iterator[sa.ColumnElement[bool]]:
    if query.project:
        named = sa.select(projects.c.id).where(projects.c.name == query.project).correlate(None)
        yield groups.c.project == named.scalar_subquery()
    if query.state:
        yield groups.c.state == query.state
    if query.q:
        yield groups.c.title.icontains(query.q, autoescape=True)
