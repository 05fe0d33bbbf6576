"""The slots of a schedule, in Unix seconds.

Slots come a stretch at a time, so that a year of them is counted without visiting each. When the clocks change,
a time of day that is skipped comes at the moment of the change, and one that is repeated comes only the first time.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from jobhost.jobs.schedules.cron import Cron
from jobhost.jobs.schedules.days import is_chosen, period_of
from jobhost.jobs.schedules.schedule import INTERVAL_UNITS, SECONDS_IN, WEEKDAYS, Schedule

DAY = 86400
HORIZON = 12 * 366 * DAY  # A repetition with no slot for so long has none at all.
CENTURY = 36525 * DAY
END_OF_TIME = 250_000_000_000  # In the year 9892, short of where `datetime` ends.


@dataclass(frozen=True)
class Stretch:
    """Slots of one local day, in order."""

    day: date
    base: int
    offsets: Sequence[int]

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, index: int) -> int:
        return self.base + self.offsets[index]

    def within(self, start: int, end: int) -> "Stretch":
        low, high = (bisect_left(self.offsets, each - self.base) for each in (start, end))
        return Stretch(self.day, self.base, self.offsets[low:high])


class Timetable:
    """Repetitions count from `anchor`, when the schedule was defined. `started` is the installation's start."""

    def __init__(self, schedule: Schedule, zone: ZoneInfo, anchor: int, started: int) -> None:
        self._schedule, self._zone = schedule, zone
        self._cron = Cron(schedule.cron) if schedule.cron else None
        self._step = 0
        if schedule.every and schedule.unit in INTERVAL_UNITS:
            self._step = schedule.every * SECONDS_IN[schedule.unit]
        self._by_wall_clock = self._cron.names_times_of_day if self._cron else not self._step

        self._once = _seconds(schedule.at) if schedule.at else None
        if schedule.after_start is not None:
            self._once = started + schedule.after_start
        self._opens = 0
        if schedule.starts_at or schedule.delay:
            anchor = self._opens = _seconds(schedule.starts_at) if schedule.starts_at else anchor + schedule.delay
        elif self._once is not None and (self._step or schedule.at):
            anchor = self._once
        self._opens = max(self._opens, 0 if self._once is None else self._once + 1)
        self._anchor = anchor

    def first_from(self, start: int) -> int | None:
        return next((stretch[0] for stretch in self.stretches(start)), None)

    def slots(self, start: int, is_working_day: Callable[[date], bool] = lambda _day: True) -> Iterator[int]:
        """From `start` on, for a century at most."""
        first = last = 0
        for stretch in self.stretches(start):
            first, last = first or stretch[0], last or stretch[0]
            if stretch[0] > first + CENTURY:
                return
            if is_working_day(stretch.day):
                yield from (stretch.base + offset for offset in stretch.offsets)
                last = stretch[-1]
            elif stretch[0] - last > HORIZON:
                return

    def stretches(self, start: int) -> Iterator[Stretch]:
        """All slots from `start` on. No stretch is empty."""
        if self._once is not None and self._once >= start:
            yield Stretch(self._local(self._once).date(), self._once, [0])
        start = last = max(start, self._opens)
        while self._schedule.repeats and start < min(last + HORIZON, END_OF_TIME):
            local = self._local(start)
            end = self._end_of_even_time(start, local)
            for stretch in filter(None, self._repetitions(start, end, local)):
                yield stretch
                last = end
            # A leap stays short of the next day that runs, however the clocks change.
            start = end + max(0, self._idle_days(local.date()) - 3) * DAY

    def _idle_days(self, first: date) -> int:
        """Counting days is much quicker than working out each one's clock."""
        ordinal = first.toordinal()
        return next((count for count in range(366) if self._runs_on(date.fromordinal(ordinal + count))), 366)

    def _end_of_even_time(self, start: int, local: datetime) -> int:
        """The next midnight, clock change, or end of a repeated hour."""

        def differs(moment: int) -> bool:
            later = self._local(moment)
            return (later.utcoffset(), later.fold) != (local.utcoffset(), local.fold)

        rest_of_day = range(start, start + DAY - _of_day(local.time()))
        return start + bisect_left(rest_of_day, True, key=differs) if differs(rest_of_day[-1]) else rest_of_day.stop

    def _repetitions(self, start: int, end: int, local: datetime) -> Iterator[Stretch]:
        if self._by_wall_clock:
            if local.fold:
                return
            skipped_from = self._local(start - 1).replace(tzinfo=None) + timedelta(seconds=1)
            gap = int((local.replace(tzinfo=None) - skipped_from).total_seconds())
            if gap > 0 and any(self._on_the_day(start, start + gap, skipped_from)):
                yield Stretch(skipped_from.date(), start, [0])
                yield from (each.within(start + 1, end) for each in self._on_the_day(start, end, local))
                return
        yield from self._on_the_day(start, end, local)

    def _on_the_day(self, start: int, end: int, local: datetime) -> Iterator[Stretch]:
        """The slots from `start` to `end`, by a wall clock that shows `local` at `start`."""
        if not self._runs_on(day := local.date()):
            return
        midnight = start - _of_day(local.time())
        offsets = range((self._phase - midnight) % self._step, DAY, self._step) if self._step else self._times
        for opens, closes in self._windows:
            yield Stretch(day, midnight, offsets).within(max(start, midnight + opens), min(end, midnight + closes))

    def _runs_on(self, day: date) -> bool:
        schedule = self._schedule
        if WEEKDAYS[day.weekday()] in schedule.except_on:
            return False
        if self._cron:
            return self._cron.runs_on(day)
        if self._step:
            return True
        return is_chosen(schedule, day) and (period_of(schedule, day) - self._first_period) % (schedule.every or 1) == 0

    @cached_property
    def _first_period(self) -> int:
        """Every second week counts from the first week that has a slot still to come."""
        local = self._local(self._anchor)
        day = local.date()
        if _of_day(local.time()) > self._times[-1]:
            day += timedelta(days=1)
        while not is_chosen(self._schedule, day):
            day += timedelta(days=1)
        return period_of(self._schedule, day)

    @cached_property
    def _phase(self) -> int:
        schedule, into_day = self._schedule, _of_day(self._local(self._anchor).time())
        phase = _of_day(schedule.between[0]) if schedule.between and self._once is None else into_day
        if schedule.minute is not None:
            phase += (60 * schedule.minute - phase) % 3600
        return self._anchor - into_day + phase

    @cached_property
    def _times(self) -> Sequence[int]:
        return self._cron.seconds_of_day() if self._cron else [_of_day(each) for each in self._schedule.times] or [0]

    @cached_property
    def _windows(self) -> list[tuple[int, int]]:
        opens, closes = map(_of_day, self._schedule.between or (time.min, time.max))
        return [(opens, closes + 1)] if opens <= closes else [(0, closes + 1), (opens, DAY)]

    def _local(self, moment: int) -> datetime:
        return datetime.fromtimestamp(moment, self._zone)


def _of_day(value: time) -> int:
    return 3600 * value.hour + 60 * value.minute + value.second


def _seconds(moment: datetime) -> int:
    """Rounded up, so that nothing runs early."""
    return int(moment.replace(microsecond=0).timestamp()) + bool(moment.microsecond)
