from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobhost.datajobs import expand
from jobhost.datajobs.dates import calendars, placeholders
from jobhost.datajobs.kinds import SqlJob
from jobhost.jobs import date_patterns
from jobhost.problems import Invalid, Misconfigured, naming_fields
from tests.support.basics import only_on
from tests.support.pages import submit

MOMENT = datetime.fromisoformat("2025-03-09T07:05:09.120+08:00")  # A Sunday.
WEEKDAYS = calendars.Calendar("weekdays", calendars.built_in("weekdays"))


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("{0}", "2025/03/07"),
        ("{-1} {2}", "2025/03/06 2025/03/11"),
        ("{DateTime}", "2025/03/09"),
        ("{DateTime:US Eastern Standard Time}", "2025/03/08"),
        ("{DateTime:Asia/Taipei|HH:mm}", "07:05"),
        ("a{-1|yyyyMMdd}.csv", "a20250306.csv"),
        ("'{{2}}' {{DateTime}}", "'{2}' {DateTime}"),
        ('{"a": {"b": {0|yyyy}}} {1,2} {x} {} {{1,2},{3,4}}', '{"a": {"b": 2025}} {1,2} {x} {} {{1,2},{3,4}}'),
    ],
)
def test_placeholders(text, expanded):
    assert placeholders.expand(text, MOMENT, WEEKDAYS) == expanded


@pytest.mark.parametrize(
    ("pattern", "written"),
    [
        ("d dd ddd dddd", "9 09 Sun Sunday"),
        ("M MM MMM MMMM yy", "3 03 Mar March 25"),
        ("h:mm:ss.fff tt FFF", "7:05:09.120 AM 12"),
        ("yyyy-MM-ddTHHzzz z", "2025-03-09T07+08:00 +8"),
        (r"'day' d\d 年", "day 9d 年"),
        ("%d", "9"),
    ],
)
def test_patterns_are_those_of_dotnet(pattern, written):
    assert date_patterns.write(MOMENT, pattern) == written


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sql": "SELECT '{2}'::int[]"}, r"sql: .*set `calendar`.*write \{\{2\}\}"),
        ({"sql": "{DateTime:Mars}"}, "sql: 'Mars' is not a time zone"),
        ({"sql": "{99999}", "calendar": "CN"}, "more than 2500"),
        ({"sql": "{DateTime|YYYY-MM-DD}"}, "not a .NET pattern"),
        ({"sql": "x", "date_format": "%Y%m%d"}, "date_format: .*not a .NET pattern"),
        ({"sql": "x", "export": {"connection": "a", "path": "{0}.csv"}}, "export.path: .*calendar"),
    ],
)
def test_a_doubtful_placeholder_is_refused(fields, message):
    with pytest.raises(Invalid, match=message), naming_fields():
        SqlJob(kind="sql", connection="shop", **fields)


@pytest.mark.parametrize(
    ("name", "day", "worked"),
    [
        ("CN", "2025-02-08", True),
        ("cn", "2024-02-09", True),
        ("CN", "2011-12-31", True),
        ("XSHG", "2024-02-09", False),
        ("XSHG", "2025-02-08", False),
        ("XNYS", "2025-01-09", False),
        ("XNYS", "2025-10-13", True),
        ("DE-BY", "2025-01-06", False),
        ("DE", "2025-01-06", True),
    ],
)
def test_countries_and_markets(name, day, worked):
    assert calendars.built_in(name)(date.fromisoformat(day)) is worked


def test_counting_crosses_the_spring_festival():
    assert calendars.Calendar("CN", calendars.built_in("CN")).business_date(date(2025, 1, 27), 1) == date(2025, 2, 5)


@given(st.dates(date(2000, 1, 1), date(2100, 1, 1)), st.integers(-30, 30))
def test_an_offset_passes_exactly_so_many_working_days(day, offset):
    first, last = sorted([WEEKDAYS.business_date(day), WEEKDAYS.business_date(day, offset)])
    assert sum((first + timedelta(n)).weekday() < 5 for n in range((last - first).days + 1)) == abs(offset) + 1


@only_on("sqlite")
def test_the_users_own_rule(host, run):
    calendars.add_rule(host, "Bank", lambda day: day.weekday() == 2)
    calendars.add_rule(host, "never", lambda day: False)
    assert expand(run, "{0} {1}", calendar="bank", date_format="MMdd") == "0305 0312"
    with pytest.raises(Invalid, match="no working day within a year"):
        expand(run, "{0}", calendar="never")
    with pytest.raises(Invalid, match="no calendar named utils"):
        expand(run, "{0}", calendar="utils")
    with pytest.raises(Misconfigured, match="Two calendars"):
        calendars.add_rule(host, "bank", bool)


def test_a_custom_calendar_is_made_changed_and_deleted_in_the_admin(app, run, signed_in):
    admin = signed_in("admin")
    days = {"holidays": "2025-03-10 <b>Audit</b>\r\n\r\n2025/3/7", "working_days": "2025-03-08"}
    assert submit(admin, "/calendars/new", name="Shop", base="us", **days).status_code == 303
    assert expand(run, "{0|dd} {-1|dd}", calendar="Shop") == "08 06"
    assert "2025-03-10 &lt;b&gt;Audit" in admin.get("/calendars/1").text
    assert 'datetime="2025-03-08" title="Working day"' in admin.get("/calendars?name=shop&year=2025").text
    assert submit(admin, "/calendars/new", name="shop").status_code == 422

    submit(admin, "/calendars/1", base="weekdays")
    assert expand(run, "{0|dd}", calendar="shop") == "10"
    submit(admin, "/calendars/1", "/calendars/1/delete")
    assert admin.get("/calendars?name=shop").status_code == 422


@only_on("sqlite")
def test_a_wrong_calendar_is_explained(signed_in):
    admin = signed_in("admin")
    for fields, message in [
        ({"name": "CN"}, "already a calendar"),
        ({"base": "Narnia"}, "must be a country"),
        ({"holidays": "2025-01-01\n2025-02-30"}, "line 2 does not start with a date"),
        ({"holidays": "2025-01-01", "working_days": "2025-01-01"}, "also listed as a holiday"),
    ]:
        reply = submit(admin, "/calendars/new", **{"name": "own", **fields})
        assert (reply.status_code, message in reply.text) == (422, True)
    assert signed_in("viewer").get("/calendars/new").status_code == 403
