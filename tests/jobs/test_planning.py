"""What becomes of the slots that have come. Time is an argument, so nothing here waits."""

import pytest

from jobhost.jobs import Job
from jobhost.jobs.planning import advance, aligned

MONDAY = 1_799_020_800  # 2027-01-04, at midnight UTC.
YEAR = 365 * 86400


def plan(schedule, after, *, up_for=0, works=lambda day: True, **fields):
    """(seconds from the start, count if skipped) for each record, and the next slot."""
    job = Job(kind="test", schedule=schedule, timezone="Europe/London", **fields)
    cursor = aligned(None, job, paused=False, now=MONDAY)
    slots, cursor = advance(cursor, job, works, MONDAY + after, MONDAY + after - up_for)
    records = [(slot.at - MONDAY, slot.slots if slot.skipped_because else "run") for slot in sorted(slots)]
    return records, cursor.next_slot and cursor.next_slot - MONDAY


@pytest.mark.parametrize(
    ("missed", "outcomes"), [("once", [1, 1, "run"]), ("all", ["run", "run", "run"]), ("none", [1, 1, 1])]
)
def test_three_slots_pass_while_the_app_is_down(missed, outcomes):
    assert plan({"every": 60}, 200, missed=missed) == (list(zip([60, 120, 180], outcomes, strict=True)), 240)


def test_slots_during_a_handover_run_late():
    assert plan({"every": 1}, 3, up_for=100) == ([(1, "run"), (2, "run"), (3, "run")], 4)


@pytest.mark.parametrize("schedule", [{"every": 1}, {"cron": "* * * * * *"}])
def test_a_year_of_seconds_is_one_record(schedule):
    assert plan(schedule, YEAR) == ([(1, YEAR - 1), (YEAR, "run")], YEAR + 1)


def test_catching_up_all_has_a_limit():
    records, _ = plan({"every": 1}, 5000, missed="all")
    assert records == [(1, 4000), *((second, "run") for second in range(4001, 5001))]


def test_a_day_off_is_one_record_and_is_not_what_catches_up():
    day, schedule = 86400, {"cron": "0 9,10 * * 5,6"}
    friday, saturday = 4 * day + 9 * 3600, 5 * day + 9 * 3600
    records, following = plan(schedule, saturday, works=lambda day: day.weekday() < 5)
    assert (records, following) == ([(friday, 1), (friday + 3600, "run"), (saturday, 2)], friday + 7 * day)


def test_the_run_at_a_start_replaces_the_catch_up():
    assert plan({"after_start": 0, "every": 60}, 100) == ([(0, 1), (60, 1)], 100)


def test_resuming_keeps_the_rhythm_and_waits_for_the_next_slot():
    job = Job(kind="test", schedule={"every": 60})
    cursor = aligned(aligned(None, job, paused=False, now=MONDAY), job, paused=True, now=MONDAY + 5)
    assert aligned(cursor, job, paused=False, now=MONDAY + 610).next_slot == MONDAY + 660
