"""How pages write times, sizes and counts."""

from datetime import datetime

from markupsafe import Markup

from jobhost.db import now
from jobhost.host import current_host


def local(moment: datetime) -> datetime:
    return moment.astimezone(current_host().settings.timezone)


def moment(value: datetime) -> str:
    return f"{local(value):%Y-%m-%d %H:%M:%S %Z}"


def duration(seconds: float) -> str:
    for limit, size, unit in ((1, 0.001, "ms"), (90, 1, "s"), (5400, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.0f} days"


def relative(value: datetime) -> Markup:
    """`3 min ago` or `in 2 h`, with the exact time on hover."""
    ahead = (value - now()).total_seconds()
    words = "now" if abs(ahead) < 1 else f"in {duration(ahead)}" if ahead > 0 else f"{duration(-ahead)} ago"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(value.isoformat(), moment(value), words)


def size(count: int) -> str:
    return (
        f"{count} B" if count < 1024 else f"{count / 1024:.1f} KB" if count < 1 << 20 else f"{count / (1 << 20):.1f} MB"
    )


def number(count: int) -> str:
    return f"{count:,}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


FILTERS = {each.__name__: each for each in (local, moment, duration, relative, size, number, plural)}
