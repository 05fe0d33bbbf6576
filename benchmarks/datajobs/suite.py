"""A million rows into and out of PostgreSQL, beside pandas. Each side runs in a fresh process."""

import csv
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.figures import Figure
from tests.support.postgres import Postgres
from tests.support.steps import UsersDatabase

ROWS = 1_000_000
WORKBOOK_ROWS = 100_000
TABLE = """
    CREATE TABLE orders (
        id integer PRIMARY KEY, customer varchar(40), amount numeric(12, 2), due date, placed timestamp, note text
    )
"""


def measure() -> Iterator[Figure]:
    with Postgres(durable=True) as server, tempfile.TemporaryDirectory() as folder:
        shop = UsersDatabase(server.new_database())

        def timed(who: str, work: str, file: str, rows: int) -> tuple[float, float]:
            """Rows a second, and peak megabytes."""
            if work == "import":
                shop.run("DROP TABLE IF EXISTS orders", TABLE, "CHECKPOINT")
            command = [sys.executable, "-m", "benchmarks.datajobs.work", who, work, shop.url, folder, file]
            seconds, megabytes = json.loads(subprocess.check_output(command))
            assert shop.run("VACUUM orders", "SELECT count(*) FROM orders") == [(rows,)]
            return rows / seconds, megabytes

        for rows in (1000, ROWS):
            write_orders(Path(folder, "in.csv"), rows)
            for work, file in (("import", "in.csv"), ("export", "out.csv")):
                (their_speed, their_memory), (speed, memory) = (
                    timed(who, work, file, rows) for who in ("pandas", "jobhost")
                )
                title, goal = f"CSV {work}, {rows:,} rows", 2 if (work, rows) == ("import", ROWS) else None
                yield Figure(title, speed, "rows/s", ("pandas", their_speed), at_least=goal)
                if rows == ROWS:
                    yield Figure(f"{title}: peak memory", memory, "MB", ("pandas", their_memory), under=150)

        shop.run(f"DELETE FROM orders WHERE id >= {WORKBOOK_ROWS}", "VACUUM FULL orders")
        for work in ("export", "import"):
            speed, memory = timed("jobhost", work, "orders.xlsx", WORKBOOK_ROWS)
            yield Figure(f"xlsx {work}, {WORKBOOK_ROWS:,} rows", speed, "rows/s")
            yield Figure(f"xlsx {work}, {WORKBOOK_ROWS:,} rows: peak memory", memory, "MB")


def write_orders(path: Path, rows: int) -> None:
    chance, start = random.Random(1), datetime.fromisoformat("2024-01-01")
    notes = ["", "", "gift", 'leave at the "back" door, please', "急件"]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "customer", "amount", "due", "placed", "note"])
        for number in range(rows):
            placed = start + timedelta(seconds=chance.randrange(30_000_000))
            amount = f"{chance.uniform(-100, 9000):.2f}"
            writer.writerow(
                [number, f"Customer {chance.randrange(99_999)}", amount, placed.date(), placed, chance.choice(notes)]
            )
