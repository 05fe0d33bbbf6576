"""The timetable against independent calculations: dateutil's rules, cronsim's walk, and plain counting."""

from datetime import UTC, datetime, time, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from dateutil import rrule, tz
from hypothesis import given
from hypothesis import strategies as st

from jobhost.jobs.schedules.schedule import WEEKDAYS, Schedule
from jobhost.jobs.schedules.timetable import Timetable

CHANGES = [
    ("America/New_York", "2027-03-14T07:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("Europe/London", "2027-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),  # By half an hour.
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("America/Santiago", "2024-09-08T04:00Z"),  # At midnight.
    ("America/Santiago", "2024-04-07T03:00Z"),
    ("America/Nuuk", "2025-03-30T01:00Z"),  # From 23:00 to the next day.
    ("Asia/Kathmandu", "2028-02-28T00:00Z"),
]


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


near_a_change = st.builds(
    lambda change, offset: (ZoneInfo(change[0]), seconds(change[1]) + offset),
    st.sampled_from(CHANGES),
    st.integers(-7200, 7200) | st.integers(-3 * 86400, 0),
)
times_of_day = st.builds(time, st.sampled_from([0, 1, 2, 3, 12, 23]), st.sampled_from([0, 15, 30, 59]))
some_weekdays = st.lists(st.integers(0, 6), min_size=1, max_size=3, unique=True)


def slots(fields, zone, start, count, anchor=None):
    anchor = anchor or start
    return list(islice(Timetable(Schedule(**fields), zone, anchor, anchor).slots(start), count))


def first_reading(wall, zone):
    """The first instant at which the clock shows `wall` or has passed it."""
    while not tz.datetime_exists(wall, zone):
        wall += timedelta(minutes=1)
    return int(wall.replace(tzinfo=zone).timestamp())


@st.composite
def calendar_rules(draw):
    days, day, nth = draw(some_weekdays), draw(st.integers(1, 31)), draw(st.integers(0, 4))
    names, weekly, monthly = [WEEKDAYS[each] for each in days], {"freq": rrule.WEEKLY}, {"freq": rrule.MONTHLY}
    rules = [
        ({"unit": "days"}, {"freq": rrule.DAILY}),
        ({"unit": "weekdays"}, {"freq": rrule.DAILY, "byweekday": range(5)}),
        ({"unit": "weeks", "on": names}, weekly | {"byweekday": days}),
        ({"unit": "months", "day": day}, monthly | {"bymonthday": [day, -1], "bysetpos": 1}),
        ({"unit": "months", "day": "last"}, monthly | {"bymonthday": -1}),
        (
            {"unit": "months", "nth": ["first", "second", "third", "fourth", "last"][nth], "on": names[:1]},
            monthly | {"byweekday": rrule.weekday(days[0], [1, 2, 3, 4, -1][nth])},
        ),
    ]
    return draw(st.sampled_from(rules))


@given(near_a_change, calendar_rules(), st.integers(1, 3), st.lists(times_of_day, min_size=1, max_size=3))
def test_days_weeks_and_months_agree_with_dateutil(place, rule, every, times):
    (zone, start), (fields, theirs) = place, rule
    local = datetime.fromtimestamp(start, zone).replace(tzinfo=None)
    days = rrule.rrule(dtstart=datetime.combine(local, time.min), **theirs)
    first = next(day for day in days if datetime.combine(day, max(times)) >= local)
    if fields["unit"] == "weekdays":
        days = islice(rrule.rrule(dtstart=first, **theirs), 0, None, every)
    else:
        days = rrule.rrule(dtstart=first, interval=every, **theirs)
    expected = {first_reading(datetime.combine(day, at), zone) for day in islice(days, 16) for at in times}

    ours = slots({"every": every, "times": times, **fields}, zone, start + 1, 12, anchor=start)

    assert ours == sorted(each for each in expected if each > start)[:12]


@given(near_a_change, st.sampled_from([600, 900, 3600, 5400]), times_of_day, times_of_day, some_weekdays)
def test_intervals_with_conditions_agree_with_counting(place, step, opens, closes, closed_days):
    zone, start = place
    fields = {"every": step, "between": (opens, closes), "except_on": [WEEKDAYS[day] for day in closed_days]}

    def allowed(moment):
        local = datetime.fromtimestamp(moment, zone)
        inside = opens <= local.time() <= closes if opens <= closes else not closes < local.time() < opens
        return inside and local.weekday() not in closed_days

    end = start + 5 * 86400
    ours = Timetable(Schedule(after_start=0, **fields), zone, start, start).slots(start)
    assert list(takewhile(lambda slot: slot < end, ours)) == [start, *filter(allowed, range(start + step, end, step))]


@given(
    near_a_change,
    st.sampled_from(["*/20", "0", "30", "15,45"]),
    st.sampled_from(["*", "*/2", "2", "0-3", "23"]),
    st.sampled_from(["* * *", "* * 0", "1,14 * 6", "L * *", "* * 0#2", "29 2 *"]),
)
def test_cron_agrees_with_cronsim(place, minute, hour, days):
    zone, start = place
    expression = f"{minute} {hour} {days}"
    if zone.key == "Australia/Lord_Howe":  # cronsim steps by whole hours.
        zone = ZoneInfo("Australia/Sydney")
    theirs = {int(each.timestamp()) for each in islice(CronSim(expression, datetime.fromtimestamp(start, zone)), 40)}
    assert slots({"cron": expression}, zone, start + 1, 10) == sorted(each for each in theirs if each > start)[:10]


@pytest.mark.parametrize(
    ("fields", "start", "expected"),
    [
        ({"cron": "0 9 * * 0"}, "2027-01-04T00:00Z", ["01-10 14:00", "01-17 14:00"]),
        ({"cron": "0 9 * * 7"}, "2027-01-04T00:00Z", ["01-10 14:00", "01-17 14:00"]),
        ({"cron": "0 30 2 * * *"}, "2027-03-14T00:00Z", ["03-14 07:00", "03-15 06:30"]),
        ({"cron": "0 30 1 * * *"}, "2027-11-07T00:00Z", ["11-07 05:30", "11-08 06:30"]),
        ({"cron": "30 1 * * *"}, "2027-11-07T06:10Z", ["11-08 06:30", "11-09 06:30"]),
        ({"cron": "@hourly"}, "2027-11-07T04:30Z", ["11-07 05:00", "11-07 06:00", "11-07 07:00"]),
        ({"every": 1, "unit": "months", "day": 31}, "2027-02-01T12:00Z", ["02-28 05:00", "03-31 04:00"]),
        ({"every": 2, "unit": "hours", "minute": 15}, "2027-01-04T10:20Z", ["01-04 11:15", "01-04 13:15"]),
        (
            {"every": 1800, "between": ["9:00", "9:30"]},
            "2027-01-04T10:07Z",
            ["01-04 14:00", "01-04 14:30", "01-05 14:00"],
        ),
        ({"every": 600, "delay": 3600}, "2027-01-04T10:00Z", ["01-04 11:00", "01-04 11:10"]),
        ({"every": 60, "at": "2027-01-05T08:00Z"}, "2027-01-04T10:00Z", ["01-05 08:00", "01-05 08:01"]),
        ({"cron": "@daily", "starts_at": "2027-02-01T00:00Z"}, "2027-01-04T10:00Z", ["02-01 05:00"]),
    ],
)
def test_known_times_in_new_york(fields, start, expected):
    found = slots(fields, ZoneInfo("America/New_York"), seconds(start), len(expected))
    assert [f"{datetime.fromtimestamp(slot, UTC):%m-%d %H:%M}" for slot in found] == expected


def test_a_skipped_time_that_falls_into_an_idle_day_still_comes():
    change = seconds("2025-03-30T01:00Z")  # Saturday 23:00 becomes Sunday 00:00.
    assert slots({"cron": "30 23 * * 6"}, ZoneInfo("America/Nuuk"), change - 5 * 86400, 1) == [change]
