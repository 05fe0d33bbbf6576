"""A million rows into and out of PostgreSQL, as jobs in one gunicorn worker, beside pandas."""

import csv
import json
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path

import psutil

from benchmarks.datajobs.memory import forget_peak, peak_megabytes
from benchmarks.figures import Figure
from benchmarks.scratch import scratch_installation
from jobhost.jobs.models import runs
from tests.support.basics import until
from tests.support.installation import PASSWORD, Client, Installation
from tests.support.pages import csrf_token
from tests.support.postgres import Postgres
from tests.support.relay import Relay
from tests.support.sshd import Sshd
from tests.support.steps import Remote, UsersDatabase

ROWS = 1_000_000
WORKBOOK_ROWS = 100_000
TABLE = """
    CREATE TABLE orders (
        id integer PRIMARY KEY, customer varchar(40), amount numeric(12, 2), due date, placed timestamp, note text
    )
"""


def measure() -> Iterator[Figure]:
    with Postgres(durable=True) as postgres, Relay() as relay, scratch_installation() as installation:
        shop, folder = UsersDatabase(postgres.new_database()), installation.folder
        shop.run(TABLE)
        installation.add_user("admin")
        installation.configure(CONNECTION_SHOP=shop.url, CONNECTION_SHARE=folder.as_uri(), SMTP_URL=relay.url)
        worker = Worker(installation, shop)

        for rows, rounds in ((1000, 9), (ROWS, 1)):
            write_orders(folder / "in.csv", rows)
            for work, file in (("import", "in.csv"), ("export", "out.csv")):
                prepare(shop, work)
                command = ("python", "-m", "benchmarks.datajobs.with_pandas", work, shop.url, file, str(rounds))
                their_seconds, their_memory = json.loads(installation.run(*command, check=True).stdout)
                seconds = statistics.median(worker.do(work, file, rows) for _ in range(rounds))
                title, goal = f"CSV {work}, {rows:,} rows", 2 if (work, rows) == ("import", ROWS) else None
                yield Figure(title, rows / seconds, "rows/s", ("pandas", rows / their_seconds), at_least=goal)
                if rows == ROWS:
                    yield Figure(f"{title}: peak memory", worker.peak, "MB", ("pandas", their_memory), under=150)

        for work, file in (("import", "in.csv"), ("export", "out.csv")):
            visitor = Visitor(worker, relay)
            worker.do(work, file, ROWS, visitor.visit)
            title = f"During that {work}"
            yield Figure(f"{title}: steps of progress seen", len(visitor.progress), "steps", at_least=3)
            yield Figure(f"{title}: 95% of pages within", slow_end(visitor.page_times), "ms", under=200)
            yield Figure(f"{title}: 95% of mail at the relay within", slow_end(visitor.mail_times), "ms", under=1000)
            yield Figure(f"{title}: peak memory", worker.peak, "MB", under=150)

        with Sshd(folder) as sshd:
            (folder / ".env").write_text(f"JOBHOST_CONNECTION_PARTNER={sshd.url(folder)}")
            for work, file in (("import", "in.csv"), ("export", "out-{0|yyyyMMdd}.csv")):
                title = f"CSV {work} over SFTP, with a market's calendar, {ROWS:,} rows"
                yield Figure(title, ROWS / worker.do(work, file, ROWS, over="partner"), "rows/s")
                yield Figure(f"{title}: peak memory", worker.peak, "MB", under=150)

        shop.run(f"DELETE FROM orders WHERE id >= {WORKBOOK_ROWS}", "VACUUM FULL orders")
        worker.server.stop()
        worker = Worker(installation, shop)
        for work in ("export", "import"):
            title = f"xlsx {work}, {WORKBOOK_ROWS:,} rows"
            yield Figure(title, WORKBOOK_ROWS / worker.do(work, "orders.xlsx", WORKBOOK_ROWS), "rows/s")
            yield Figure(f"{title}: peak memory, with children", worker.peak, "MB")


def prepare(shop: UsersDatabase, work: str) -> None:
    shop.run("TRUNCATE orders" if work == "import" else "VACUUM orders", "CHECKPOINT")


class Worker:
    def __init__(self, installation: Installation, shop: UsersDatabase) -> None:
        self._installation, self._shop = installation, shop
        self.server = installation.gunicorn(workers=1)
        self.calls = Remote(installation.api(self.server))
        self._process = psutil.Process(self.server.workers()[0])
        self.peak = 0.0
        """The most megabytes that the worker and its children had during the last run."""

    def do(
        self, work: str, file: str, rows: int, meanwhile: Callable[[int], None] = lambda _: None, over: str = "share"
    ) -> float:
        """The run's seconds, from its start to its end."""
        prepare(self._shop, work)
        place = {"connection": over, "path": file}
        fields = {"kind": "sql", "sql": "SELECT * FROM orders", "export": place}
        if work == "import":
            fields = {"kind": "import", "source": place, "table": "orders", "mode": "replace"}
        if over != "share":
            fields["calendar"] = "XNYS"
        forget_peak(self._process.pid)
        run_id, children = self.calls.begin(work, connection="shop", **fields), {}
        while not self._installation.query(runs.select().where(runs.c.id == run_id))[0].ended_at:
            time.sleep(0.1)
            with suppress(psutil.Error):
                children |= {each.pid: peak for each in self._process.children() if (peak := peak_megabytes(each.pid))}
            meanwhile(run_id)
        self.peak = peak_megabytes(self._process.pid) + sum(children.values())
        run = self.calls("GET", f"/runs/{run_id}")
        assert run["state"] == "succeeded", run["error"]
        assert run["facts"]["Rows loaded" if work == "import" else "Rows exported"] == rows
        assert self._shop.run("SELECT count(*) FROM orders") == [(rows,)]
        return (datetime.fromisoformat(run["ended_at"]) - datetime.fromisoformat(run["started_at"])).total_seconds()


class Visitor:
    """Looks at pages and sends mail, through the worker that does the job."""

    def __init__(self, worker: Worker, relay: Relay) -> None:
        self._calls, self._relay, self._browser = worker.calls, relay, Client(worker.server.url)
        token = csrf_token(self._browser, "/sign-in")
        self._browser.post("/sign-in", data={"csrf_token": token, "username": "admin", "password": PASSWORD})
        paths = ("/runs/1", "/jobs", "/runs", "/")
        for path in paths:  # Templates are compiled when they are first used.
            self._browser.get(path)
        self._paths = cycle(paths)
        self.page_times: list[float] = []
        self.mail_times: list[float] = []
        self.progress: set[float] = set()

    def visit(self, run_id: int) -> None:
        began = time.time()
        assert 'class="sidebar"' in self._browser.get(next(self._paths)).text
        self.page_times.append(time.time() - began)
        began, sent = time.time(), len(self._relay.mails)
        mail = {"from": "shop@example.com", "to": "a@example.com", "subject": "Hello", "text": "Hello"}
        self._calls("POST", "/messages", 202, json=mail)
        self.mail_times.append(until(lambda: self._relay.mails[sent:])[0].at - began)
        if progress := self._calls("GET", f"/runs/{run_id}")["progress"]:
            self.progress.add(progress["done"])


def slow_end(seconds: list[float]) -> float:
    return 1000 * statistics.quantiles(seconds, n=20, method="inclusive")[-1]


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
