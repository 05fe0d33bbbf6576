import pytest

from jobhost.datajobs import ImportStep, StepFailed, loads, run_import
from jobhost.datajobs.runs import FileFacts
from tests.support.basics import only_on
from tests.support.pages import submit
from tests.support.steps import UsersDatabase, shop_on

STEP = ImportStep(source={"connection": "share", "path": "*.csv"}, connection="shop", table="audit", mode="append")


@shop_on("sqlite")
def test_a_file_is_appended_once_whatever_its_name(run, shop, share):
    (share / "a.csv").write_text("note\na")
    (share / "b.csv").write_text("wrong\nb")
    with pytest.raises(StepFailed, match=r"b\.csv"):
        run_import(run, STEP)
    (share / "b.csv").write_text("note\na")
    assert run_import(run, STEP).rows == 1
    (share / "c.csv").write_text("note\nc")
    assert [file.name for file in run_import(run, STEP).files] == ["c.csv"]
    assert run_import(run, STEP).rows == 0
    assert shop.run("SELECT * FROM audit") == [("a",), ("c",)]
    assert len(run.facts["Skipped, as loaded before"]) == 3


@shop_on("sqlite")
@pytest.mark.parametrize(("answer", "rows"), [("confirm", 0), ("forget/unknown", 1)])
def test_after_a_crash_an_operator_decides(run, host, shop, share, signed_in, answer, rows):
    (share / "a.csv").write_text("note\na")
    loads.begin(host, "shop", "audit", [FileFacts.of("a.csv", share / "a.csv")])
    with pytest.raises(StepFailed, match="Another run is loading"):
        run_import(run, STEP)
    with host.database.write() as connection:
        loads.claims.recover(connection, host.process_id)
    with pytest.raises(StepFailed, match=r"unknown whether a\.csv was loaded"):
        run_import(run, STEP)

    admin = signed_in("admin")
    assert "An import waits for an admin" in admin.get("/calendars").text
    with host.app.app_context():  # Or this visitor's cookies would stay in the `g` of `run`.
        assert (viewer := signed_in("viewer")).get("/loaded-files").status_code == 403
        assert submit(viewer, "/host", f"/loaded-files/1/{answer}").status_code == 403
    assert submit(admin, "/loaded-files", f"/loaded-files/1/{answer}").status_code == 303
    assert submit(admin, "/loaded-files", "/loaded-files/1/forget/unknown").status_code == 409
    assert run_import(run, STEP).rows == rows
    assert "a.csv" in admin.get("/loaded-files?q=AUD").text


@only_on("sqlite")
@shop_on("postgres")
def test_a_refused_commit_leaves_no_record(run, shop, share):
    shop.run("ALTER TABLE audit ADD UNIQUE (note) INITIALLY DEFERRED", "INSERT INTO audit VALUES ('a')")
    (share / "a.csv").write_text("note\na")
    with pytest.raises(StepFailed, match="duplicate key"):
        run_import(run, STEP)
    shop.run("DELETE FROM audit")
    assert run_import(run, STEP).rows == 1


def test_the_table_may_be_in_our_own_database(run, share, connect, database_url):
    connect("shop", database_url)
    UsersDatabase(database_url).run("CREATE TABLE audit (note TEXT)")
    (share / "a.csv").write_text("note\na")
    with pytest.raises(StepFailed, match="after_sql failed"):
        run_import(run, STEP.model_copy(update={"after_sql": "broken"}))
    assert [run_import(run, STEP).rows for _ in range(2)] == [1, 0]
