"""The right to run a service."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import sqlalchemy as sa

from jobhost.db import Database, Prepared, insert_new, now, wake
from jobhost.host.claims import Claims
from jobhost.host.models import leases
from jobhost.host.service import Service

HOST_TOPIC = "host"

lease_claims = Claims(leases)
_held = Prepared(
    sa.select(leases.c.service, leases.c.seat, leases.c.claimed_by).where(leases.c.claimed_by.is_not(None))
)


@dataclass(frozen=True)
class Lease:
    database: Database
    id: int
    service: str
    owner: str
    needs_recovery: bool

    def report(self, error: str | None) -> None:
        report(self.database, self.service, self.owner, error)

    def release(self, *, clean: bool) -> None:
        with self.database.write() as connection:
            lease_claims.release(connection, self.owner, [self.id], clean=clean, failing=False)
            wake(connection, HOST_TOPIC)


def report(database: Database, service: str, owner: str, error: str | None) -> None:
    """Show the service as failing with `error`, or as well again."""
    details = {"error": error, "error_at": now()} if error else {}
    ours = leases.update().where(leases.c.service == service, leases.c.claimed_by == owner)
    with database.write() as connection:
        connection.execute(ours.values(failing=bool(error), **details))


def free_seats(connection: sa.Connection, services: Iterable[Service], owner: str) -> list[tuple[Service, int]]:
    held = _held.run(connection)
    # Our own seat counts as free: the commit that took it may have been reported as failed.
    taken = {(row.service, row.seat) for row in held if row.claimed_by != owner}
    seats = [(each, next(seat for seat in count() if (each.name, seat) not in taken)) for each in services]
    return [(service, seat) for service, seat in seats if seat == 0 or service.every_process]


def acquire(database: Database, service: Service, seat: int, owner: str) -> Lease | None:
    this = sa.and_(leases.c.service == service.name, leases.c.seat == seat)
    with database.write() as connection:
        new = {"service": service.name, "seat": seat, "clean": True, "failing": False}
        connection.execute(insert_new(connection, leases), new)
        connection.execute(lease_claims.reservation(sa.select(leases.c.id).where(this)), {"owner": owner})
        row = connection.execute(sa.select(leases.c.id, leases.c.clean).where(this)).one()
        won = lease_claims.begin(connection, owner, [row.id], clean=False, failing=False)
    return Lease(database, row.id, service.name, owner, needs_recovery=not row.clean) if won else None
