"""The queries that put runs into the queue and take them out. None of them slows down as a backlog grows."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from jobhost.db import Prepared, UtcTime, insert_new, now, one_of
from jobhost.jobs.models import State, Trigger, jobs, runs

_queued = runs.c.due_at.is_not(None)
_manual = runs.c.trigger == sa.literal_column("'manual'")  # Not bound, or the partial index would not match.
_one = sa.literal_column("1", sa.Integer)


def _front(column: sa.ColumnElement[Any], *conditions: sa.ColumnElement[bool]) -> sa.Select[Any]:
    return sa.select(column).where(_queued, *conditions).order_by(runs.c.job, runs.c.due_at, runs.c.id)


def _lines_query() -> sa.Select[*tuple[Any, ...]]:
    """Hops through the queue's index from one job to the next. A paused job offers only runs asked for by hand."""
    names = sa.select(_front(runs.c.job).limit(_one).scalar_subquery().label("job")).cte("names", recursive=True)
    following = _front(runs.c.job, runs.c.job > names.c.job).limit(_one).scalar_subquery()
    names = names.union_all(sa.select(following).where(names.c.job.is_not(None)))
    front = _front(runs.c.due_at, runs.c.job == jobs.c.name).limit(_one)
    due_at = sa.case((jobs.c.paused, front.where(_manual).scalar_subquery()), else_=front.scalar_subquery())
    columns = (names.c.job, jobs.c.id, jobs.c.definition, jobs.c.paused, due_at.label("due_at"))
    return sa.select(*columns).join_from(names, jobs, jobs.c.name == names.c.job)


def _beginning(chosen: sa.Select[Any]) -> Prepared:
    return Prepared(
        runs.update()
        .where(runs.c.id.in_(chosen.correlate(None)))
        .values(state="running", claimed_by=sa.bindparam("owner"), began_at=_now, started_at=_now)
        .values(due_at=sa.null(), reason=sa.null(), progress=sa.null())
        .returning(
            *runs.c["id", "job", "scheduled_for", "args", "attempt", "slot_of", "chain", "memo", "facts", "output"]
        )
    )


_now = sa.bindparam("now", type_=UtcTime)
_due = _front(runs.c.id, runs.c.due_at <= _now)
_some = _due.where(runs.c.job == sa.bindparam("name")).limit(sa.bindparam("count", type_=sa.Integer))
_first = _due.where(runs.c.job == jobs.c.name).limit(_one).correlate(jobs).scalar_subquery()
_begin_some, _begin_manual = _beginning(_some), _beginning(_some.where(_manual))
_begin_first_of_each = _beginning(sa.select(_first).where(one_of(jobs.c.id)))
_lines = Prepared(_lines_query())
_running = Prepared(sa.select(runs.c.job).where(runs.c.claimed_by.is_not(None)))
_insert = Prepared(runs.insert().returning(runs.c.id))
_insert_slot: dict[str, Prepared] = {}
_index_plans = Prepared(
    sa.select(
        *(
            sa.func.set_config(each, "off", True)
            for each in ("enable_seqscan", "enable_bitmapscan", "enable_sort", "jit")
        )
    )
)


def keep_to_indexes(connection: sa.Connection) -> None:
    """For this transaction. PostgreSQL would plan for a short queue, and keep to that plan when a backlog comes."""
    if connection.dialect.name == "postgresql":
        _index_plans.run(connection)


def new_run(
    job: str,
    trigger: Trigger,
    scheduled_for: datetime,
    *,
    due_at: datetime | None = None,
    args: str | None = None,
    chain: dict[str, list[str]] | None = None,
    slots: int = 0,
    slot_of: str | None = None,
    skip: str | None = None,
) -> dict[str, Any]:
    """A row to add: queued, or skipped for the reason in `skip`."""
    moment = now()
    return {
        "job": job,
        "trigger": trigger,
        "scheduled_for": scheduled_for,
        "created_at": moment,
        "args": args,
        "chain": chain,
        "slots": slots,
        "slot_of": slot_of,
        "state": "skipped" if skip else "queued",
        "reason": skip,
        "due_at": None if skip else due_at or moment,
        "ended_at": moment if skip else None,
    }


def add(connection: sa.Connection, run: dict[str, Any]) -> int:
    return int(_insert.run(connection, **run)[0].id)


def add_slots(connection: sa.Connection, records: Sequence[dict[str, Any]]) -> None:
    """A slot that already has its record is left as it is."""
    if (dialect := connection.dialect.name) not in _insert_slot:
        _insert_slot[dialect] = Prepared(insert_new(connection, runs))
    _insert_slot[dialect].run_many(connection, records)


def lines(connection: sa.Connection) -> list[Any]:
    """Each job that has runs waiting, with the time at which the first is due."""
    return [line for line in _lines.run(connection) if line.due_at]


def first_in_line(connection: sa.Connection, job: str) -> int:
    return int(connection.execute(_front(runs.c.id, runs.c.job == job).limit(1)).scalar_one())


def running(connection: sa.Connection) -> list[str]:
    """The job of each run that is going on, in any process."""
    return [row.job for row in _running.run(connection)]


def begin(connection: sa.Connection, owner: str, shares: Sequence[tuple[Any, int]], moment: datetime) -> list[Any]:
    """Claim and begin so many runs of each line. The caller has the turn, so nobody else is taking them."""
    begun, singles = [], []
    for line, count in shares:
        if count == 1 and not line.paused:
            singles.append(line.id)
        else:
            statement = _begin_manual if line.paused else _begin_some
            begun += statement.run(connection, owner=owner, name=line.job, count=count, now=moment)
    if singles:
        begun += _begin_first_of_each.run(connection, owner=owner, ids=singles, now=moment)
    return sorted(begun)


def drop(connection: sa.Connection, which: sa.ColumnElement[bool], state: State, reason: str) -> int:
    """End the chosen runs that are still queued."""
    ending = {"state": state, "reason": reason, "due_at": None, "ended_at": now()}
    return connection.execute(runs.update().where(_queued, which).values(ending)).rowcount
