"""Which of the waiting jobs get a process's free threads."""

import math
from collections import Counter
from typing import Any, NamedTuple

import sqlalchemy as sa

from jobhost.db import now
from jobhost.jobs.catalog import Catalog
from jobhost.jobs.job import Job
from jobhost.jobs.runs import queue


class Offer(NamedTuple):
    shares: list[tuple[Any, int]]
    """Lines of the queue, and how many runs to take from each."""
    jobs: dict[str, Job]
    next_due_in: float


def choose(catalog: Catalog, connection: sa.Connection, running_here: list[str], room: int) -> Offer:
    """Jobs with the fewest runs going come first, and none gets all the threads."""
    settings, lines, moment = catalog.host.settings, queue.lines(connection), now()
    due = [line for line in lines if line.due_at <= moment]
    waits = ((line.due_at - moment).total_seconds() for line in lines if line.due_at > moment)
    offer = Offer([], {}, min(waits, default=math.inf))
    everywhere = Counter(queue.running(connection) if due else ())
    fair_share = math.ceil(room / (len(due) or 1))
    for line in sorted(due, key=lambda line: (everywhere[line.job], line.due_at)):
        job = catalog.read(line.definition)
        if not isinstance(job, Job) or job.obstacle():
            continue
        below_limit = job.limit(settings.job_concurrency) - everywhere[line.job]
        below_pool = settings.job_threads - 1 - running_here.count(line.job)
        if (count := min(below_limit, below_pool, fair_share, room)) > 0:
            offer.shares.append((line, count))
            offer.jobs[line.job] = job
            if not (room := room - count):
                break
    return offer
