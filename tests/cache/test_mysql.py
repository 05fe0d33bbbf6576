"""A row is the same from MariaDB as from an event."""

import json

import pytest
import sqlalchemy as sa

from jobhost.cache.mirroring.applier import Applier
from jobhost.cache.mirroring.loader import Load
from tests.support.basics import only_on
from tests.support.canal import event

pytestmark = only_on("sqlite")

# The column's type, a value in SQL, what Canal sends for it, and what the mirror gives.
COLUMNS = [
    ("int(11)", "-7", "-7", "-7"),
    ("int(5) unsigned zerofill", "42", "42", "42"),
    ("bigint(20) unsigned", "18446744073709551615", "18446744073709551615", "18446744073709551615"),
    ("tinyint(1)", "true", "1", "1"),
    ("decimal(10,2)", "9.9", "9.90", "9.90"),
    ("decimal(20,10)", "0", "0.0000000000", "0.0000000000"),
    ("float", "1234.5678", "1234.5677", "1234.5677"),
    ("float", "1e10", "1.0E10", "10000000000.0"),
    ("float(7,2)", "0.1", "0.1", "0.1"),
    ("double", "0.00001", "1.0E-5", "1e-05"),
    ("double", "3", "3.0", "3.0"),
    ("bit(1)", "1", "1", "1"),
    ("bit(64)", "18446744073709551615", "18446744073709551615", "18446744073709551615"),
    ("char(5)", "'ab '", "ab", "ab"),
    ("varchar(20)", "'中文 😀'", "中文 😀", "中文 😀"),
    ("text", "NULL", None, None),
    ("blob", "x'00ff80'", "\0ÿ\x80", "\0ÿ\x80"),
    ("binary(4)", "x'ff01'", "ÿ\x01", "ÿ\x01\0\0"),
    ("enum('new','it''s, (paid)')", "2", "2", "it's, (paid)"),
    ("enum('2','1')", "'1'", "2", "1"),
    ("enum('a')", "'invalid'", "0", ""),
    ("set('a','b','c')", "'c,a'", "5", "a,c"),
    ("date", "'2024-02-29'", "2024-02-29", "2024-02-29"),
    ("date", "'0000-00-00'", "0000-00-00", "0000-00-00"),
    ("datetime", "'0000-00-00'", "0000-00-00 00:00:00", "0000-00-00 00:00:00"),
    ("datetime(3)", "'2024-01-02 03:04:05.6'", "2024-01-02 03:04:05.600", "2024-01-02 03:04:05.600"),
    ("timestamp(2)", "'2024-01-02 03:04:05'", "2024-01-02 03:04:05.00", "2024-01-02 03:04:05.00"),
    ("time", "'-838:59:59'", "-838:59:59", "-838:59:59"),
    ("time(1)", "'1:02:03.4'", "01:02:03.4", "01:02:03.4"),
    ("year(4)", "0", "0000", "0000"),
    ("json", """'{"a": [1]}'""", '{"a": [1]}', '{"a": [1]}'),
]


@pytest.fixture
def mysql(mariadb, app):
    url = mariadb.new_database()
    app.config["JOBHOST_CONNECTION_MYSQL"] = mariadb.url().replace("+pymysql", "")
    with sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        yield connection
    mariadb.drop_database(url)


def test_every_type_is_the_same_from_the_table_and_from_an_event(mysql, mirror, replica):
    names = [f"c{position}" for position in range(len(COLUMNS))]
    types, literals, sent, expected = (dict(zip(names, each, strict=True)) for each in zip(*COLUMNS, strict=True))
    mysql.exec_driver_sql(f"CREATE TABLE t ({', '.join(f'{name} {kind}' for name, kind in types.items())})")
    mysql.exec_driver_sql(f"INSERT INTO t VALUES ({', '.join(literals.values())})")
    table = f"{mysql.engine.url.database}.t"
    from_table = mirror("from_table", table=table, key="c0", source="mysql")
    from_event = mirror("from_event", table=table, key="c0")
    Applier(replica("from_event")).handle([json.dumps(event("INSERT", [sent], table=table, types=types)).encode()])

    assert from_event.get(-7) == expected
    assert from_table.get(-7) == expected
    assert list(replica("from_table").source.chunks()) == [[expected]]


def test_only_the_exact_key_is_read_through(mysql, mirror, replica):
    columns = "`Key` VARCHAR(9) CHARSET latin1, n BIGINT, day DATE, raw VARBINARY(2)"
    mysql.exec_driver_sql(f"CREATE TABLE `Order` ({columns})")
    mysql.exec_driver_sql("INSERT INTO `Order` VALUES ('E1', 9007199254740993, '2024-01-02', x'ff')")
    table = f"{mysql.engine.url.database}.Order"
    orders = mirror(table=table, key=("Key", "n", "day", "raw"), source="mysql")
    key = ["E1", 9007199254740993, "2024-01-02", b"\xff"]
    near_misses = [(0, "e1"), (0, "E1 "), (0, "😀"), (1, 9007199254740992), (1, f"{key[1]}x"), (2, "x"), (3, "中")]
    for position, part in near_misses:
        assert orders.get([*key[:position], part, *key[position + 1 :]]) is None

    mysql.exec_driver_sql("ALTER TABLE `Order` ADD note VARCHAR(9) DEFAULT 'added'")
    Applier(replica("codes")).handle([json.dumps(event("ALTER", table=table)).encode()])
    assert orders.get(key)["note"] == "added"


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_load_that_is_stopped_midway_changes_nothing_and_is_done_again(mysql, mirror, replica):
    mysql.exec_driver_sql("CREATE TABLE t SELECT seq FROM seq_1_to_3500")
    numbers = mirror(table=f"{mysql.engine.url.database}.t", key="seq", source="mysql")
    codes = replica("codes")
    Load(codes).run(iter([False, True]).__next__)
    assert codes.state().size == 0 and codes.state().needs_load(numbers.definition)
    Load(codes).run(lambda: False)
    assert codes.state().size == 3500 and not codes.state().needs_load(numbers.definition)
