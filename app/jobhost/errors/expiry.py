"""How long errors are kept."""

from collections.abc import Iterator
from datetime import timedelta

from jobhost.alerts.purger import Expired
from jobhost.db import now
from jobhost.errors.models import HOURS_KEPT, groups, hours, parked, receipts
from jobhost.settings import Settings

RECEIPTS_KEPT = timedelta(days=7)


def expired(settings: Settings) -> Iterator[Expired]:
    at = now()
    before = at - timedelta(days=settings.error_history_days)
    yield Expired(receipts, receipts.c.received_at < at - RECEIPTS_KEPT)
    yield Expired(hours, hours.c.hour < at - timedelta(hours=HOURS_KEPT))
    yield Expired(groups, groups.c.last_seen < before, at_once=25)  # Each takes its samples with it.
    yield Expired(parked, parked.c.parked_at < before)
