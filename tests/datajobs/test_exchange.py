"""examples/exchange under gunicorn, against PostgreSQL and OpenSSH."""

import hashlib
import os
import shutil
from datetime import date

import pytest

from tests.support.basics import only_on, until
from tests.support.installation import ROOT
from tests.support.sshd import Sshd
from tests.support.steps import Remote, UsersDatabase

PAYMENTS = b'id,payee,amount\r\n2,Roastery,1250.50\r\n3,"Freight, north",310.00\r\n4,Dairy,99.95\r\n'
SETTLED = [(2, date(2025, 3, 7)), (3, date(2025, 3, 10))]
STEPS = ("send-payments", "load-receipts", "note-day")


class Exchange:
    def __init__(self, installation, shop, sshd):
        self.shop, self.partner = shop, installation.folder / "partner"
        self.folder = folder = installation.folder
        self.receipts = self.partner / "in/receipts-20250307.csv"
        shutil.copytree(ROOT / "examples/exchange", folder, dirs_exist_ok=True)
        shop.run((folder / "shop.sql").read_text())
        self.connect_partner(sshd)
        applied = installation.run("jobhost", "apply", "jobs.toml")
        assert applied.returncode == 0, applied.stderr
        self.calls = Remote(installation.api(installation.gunicorn(workers=1)))

    def connect_partner(self, sshd):
        settings = {"CONNECTION_SHOP": self.shop.url, "CONNECTION_PARTNER": sshd.url(self.partner)}
        lines = [f"JOBHOST_{name}={value}\n" for name, value in (settings | {"SCRIPTS_DIR": "scripts"}).items()]
        (self.folder / ".env").write_text("".join(lines))

    def run(self, job="send-payments"):
        return self.calls.run(job, scheduled_for="2025-03-10T02:30:00-04:00")

    def last(self, job, state):
        """The job's latest run, once it is in `state`."""
        return until(lambda: [run for run in self.calls.runs(job=job)[-1:] if run["state"] == state], what=state)[0]

    def sent(self):
        return {path.name: path.read_bytes() for path in self.partner.glob("out/*")}

    def tables(self):
        """How many closings and receipts there are, and the settled payments."""
        counts = self.shop.run("SELECT (SELECT count(*) FROM closings), (SELECT count(*) FROM receipts)")[0]
        return *counts, self.shop.run("SELECT id, settled_on FROM payments WHERE settled_on IS NOT NULL ORDER BY id")


@pytest.fixture
def sshd(tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture
def exchange(installation, postgres, sshd):
    return Exchange(installation, UsersDatabase(postgres.new_database()), sshd)


def test_the_whole_exchange(exchange):
    exchange.run()
    noted = exchange.last("note-day", "succeeded")
    sent, loaded = (exchange.last(job, "succeeded")["facts"] for job in STEPS[:2])

    assert (exchange.sent(), exchange.tables()) == ({"payments-20250307.csv": PAYMENTS}, (1, 2, SETTLED))
    assert (exchange.folder / "instance/journal.txt").read_text() == noted["output"]
    assert noted["output"] == "The exchange for 2025-03-07 is done.\n"
    assert "CALL close_day('2025-03-07')" in sent["SQL"]
    assert sent["Delivered to partner"] == [
        {"File": "out/payments-20250307.csv", "Bytes": len(PAYMENTS), "SHA-256": hashlib.sha256(PAYMENTS).hexdigest()}
    ]
    assert (sent["Rows exported"], loaded["Rows loaded"]) == (3, 2)


@only_on("sqlite")
def test_a_failure_at_each_step_leaves_nothing_half_done(exchange, sshd, tmp_path_factory):
    calls, shop, good = exchange.calls, exchange.shop, exchange.receipts.read_text()

    def fails(run_id, message):
        assert message in calls.reaches(run_id, "failed")["error"]

    def retried(run_id):
        return calls("POST", f"/runs/{run_id}/retry")["id"]

    # The statement fails after the procedure has written.
    shop.run("ALTER TABLE payments RENAME payee TO vendor")
    fails(sending := exchange.run(), '"payee" does not exist')
    assert (exchange.sent(), exchange.tables()) == ({}, (0, 0, []))
    assert [exchange.last(job, "skipped")["started_at"] for job in STEPS[1:]] == [None, None]
    shop.run("ALTER TABLE payments RENAME vendor TO payee")

    # The server refuses the content, and then the final name.
    for refused in ("write", "rename,posix-rename"):
        with Sshd(tmp_path_factory.mktemp("sshd"), "-P", refused) as refusing:
            exchange.connect_partner(refusing)
            fails(retried(sending), "Cannot deliver to partner")
        assert (os.listdir(exchange.partner / "out"), exchange.tables()) == ([], (1, 0, []))

    # The saved export is delivered, and the partner's file is not there yet.
    exchange.connect_partner(sshd)
    exchange.receipts.unlink()
    calls.reaches(retried(sending), "succeeded")
    assert exchange.sent() == {"payments-20250307.csv": PAYMENTS}
    fails(loading := exchange.last("load-receipts", "failed")["id"], "There is no file in/receipts-20250307*.csv")

    for last_row, message in [
        ("4;many;07/03/2025", "row 3 (line 6), column amount: 'many'"),
        ("9;1,00;07/03/2025", "foreign key"),
        ("4;1,00;07/03/2025", "The receipt for payment 4 has another amount"),
    ]:
        exchange.receipts.write_text(f"{good}{last_row}\n")
        fails(retried(loading), message)
        assert exchange.tables() == (1, 0, [])

    exchange.receipts.write_text(good)
    (exchange.folder / "instance/journal.txt").mkdir()
    calls.reaches(retried(loading), "succeeded")
    fails(exchange.last("note-day", "failed")["id"], "exit code 1")

    assert "Skipped, as loaded before" in calls.reaches(exchange.run("load-receipts"), "succeeded")["facts"]
    assert exchange.tables() == (1, 2, SETTLED)
    assert not any(exchange.folder.glob("instance/imports/*")) and not any(exchange.folder.glob("**/undelivered/*"))
