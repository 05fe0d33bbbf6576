"""The `sql` step: a statement or a procedure, whose result may be exported and delivered."""

import hashlib
import posixpath
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import Field

from jobhost.datajobs import databases, transfer
from jobhost.datajobs.databases.session import Batch
from jobhost.datajobs.exporting.options import Export
from jobhost.datajobs.exporting.results import write_result
from jobhost.datajobs.exporting.saved import SavedExport
from jobhost.datajobs.runs import FileFacts, StepFailed, StepRun, cancelled_on_stop, give_way, record_files
from jobhost.datajobs.step import Sql, Step, connection_named
from jobhost.fields import Label
from jobhost.host import current_host

FILES_AT_A_TIME = 10


class SqlStep(Step):
    connection: Label
    sql: Sql = Field(description="Reaches the server as written, in autocommit.")
    export: Export | None = None

    def texts(self) -> dict[str, str]:
        return {"sql": self.sql} | ({"export.path": self.export.path} if self.export else {})


@dataclass(frozen=True)
class SqlResult:
    rows: int
    files: list[FileFacts] = field(default_factory=list)


def run_sql(run: StepRun, step: SqlStep) -> SqlResult:
    texts = step.preview(run.scheduled_for)
    run.record("SQL", texts["sql"])
    if step.export:
        return _export(run, step, step.export, texts["sql"], texts["export.path"])
    with _results(run, step, texts["sql"]) as batches:
        rows = sum(len(batch.rows) for batch in batches)
    run.record("Rows returned", rows)
    return SqlResult(rows)


def _export(run: StepRun, step: SqlStep, export: Export, sql: str, path: str) -> SqlResult:
    target, (folder, name) = connection_named(export.connection), posixpath.split(path)
    transfer.require_files(target, to_write=True)
    home = current_host().settings.make_home()
    # A Python job may export several results in one run.
    key = "export " + hashlib.sha256(f"{step.connection} {sql} {export.connection} {path}".encode()).hexdigest()[:16]
    if earlier := run.memo.get(key):
        saved, rows = SavedExport(home, earlier["folder"]), earlier["rows"]
        if not saved.folder.is_dir():
            raise StepFailed(
                f"The SQL has already run, but its export is not on this machine: it was saved on {earlier['machine']} "
                f"in {saved.folder}. Deliver it from there, or start a new run to run the SQL again."
            )
        run.log.info("The SQL ran in an earlier attempt. Delivering the export that was saved then.")
    else:
        with SavedExport.new(home) as saved, _results(run, step, sql) as batches:
            rows = write_result(run, batches, export, saved.folder, name)
        run.remember(**{key: {"folder": saved.folder.name, "rows": rows, "machine": socket.gethostname()}})
    run.record("Rows exported", rows)
    files = saved.files()
    facts = [FileFacts.of(posixpath.join(folder, name), file) for name, file in files.items()]
    transfer.deliver(run, target, folder, files)
    record_files(run, f"Delivered to {target.name}", [each.line() for each in facts])
    run.remember(**{key: None})
    if export.keep_copy:
        run.record("Copy", str(saved.keep(run.scheduled_for.date())))
    else:
        saved.discard()
    return SqlResult(rows, facts)


@contextmanager
def _results(run: StepRun, step: SqlStep, sql: str) -> Iterator[Iterator[Batch]]:
    def counted(batches: Iterator[Batch]) -> Iterator[Batch]:
        rows = 0
        for batch in batches:
            give_way(run)
            run.progress(rows := rows + len(batch.rows))
            yield batch

    kind = step.export.kind if step.export else None
    with (
        databases.connect(connection_named(step.connection), run.log) as session,
        cancelled_on_stop(run, session.cancel),
    ):
        yield counted(session.results(sql, FILES_AT_A_TIME if kind == "files" else 500, typed=kind == "xlsx"))
        if session.in_transaction():
            raise StepFailed("The SQL began a transaction and did not commit it, so that part is undone.")
