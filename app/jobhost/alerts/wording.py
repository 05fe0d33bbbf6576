"""What a delivery says: its one alert in full, or a digest of many."""

from collections import Counter
from typing import Any, NamedTuple

import sqlalchemy as sa

from jobhost.alerts.alerter import headline
from jobhost.alerts.models import Level, addressees, alerts
from jobhost.host import current_host
from jobhost.web.formats import local, moment

LEVELS: dict[Level, tuple[str, str]] = {
    "problem": ("problem", "problems"),
    "warning": ("warning", "warnings"),
    "recovery": ("recovery", "recoveries"),
}


class Words(NamedTuple):
    level: Level
    """The worst among the alerts."""
    subject: str
    text: str


def words_for(connection: sa.Connection, delivery: int, most_listed: int) -> Words:
    its = sa.select(alerts).join(addressees).where(addressees.c.delivery == delivery)
    listed = connection.execute(its.order_by(alerts.c.id).limit(most_listed)).all()
    levels: Counter[Level] = Counter(connection.scalars(its.with_only_columns(alerts.c.level)))
    worst = next(level for level in LEVELS if levels[level])
    first, total = listed[0], levels.total()
    if total == 1:
        parts = [first.title, first.detail, moment(first.created_at), _link(first.cause)]
        return Words(worst, _labelled(first), "\n\n".join(filter(None, parts)) + "\n")
    summary = ", ".join(
        f"{levels[level]:,} {nouns[levels[level] > 1]}" for level, nouns in LEVELS.items() if levels[level]
    )
    parts = [f"{summary.capitalize()}, oldest first.", "\n".join(map(_entry, listed))]
    parts += [f"And {total - len(listed):,} more." if total > len(listed) else "", _link("/alerts")]
    subject = f"{total:,} alerts: {headline(_labelled(first), 120)}, and {total - 1:,} more"
    return Words(worst, subject, "\n\n".join(filter(None, parts)) + "\n")


def _labelled(alert: Any) -> str:
    return f"[{alert.project}] {alert.title}" if alert.project else str(alert.title)


def _entry(alert: Any) -> str:
    gist = headline(alert.detail.partition("\n")[0], 200)
    lines = [f"{local(alert.created_at):%m-%d %H:%M:%S}  {_labelled(alert)}", gist, _link(alert.cause)]
    return "\n    ".join(filter(None, lines))


def _link(path: str) -> str:
    base = current_host().settings.public_url
    return f"{base}{path}" if base else ""
