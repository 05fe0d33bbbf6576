"""Collected only when TEST_MSSQL_URL names a scratch database on SQL Server."""

import os

import pytest

from jobhost.datajobs import ImportStep, SqlStep, StepFailed, run_import, run_sql
from tests.support.basics import only_on


@only_on("sqlite")
def test_sql_server(run, share, connect):
    def sql(text, **fields):
        return run_sql(run, SqlStep(connection="shop", sql=text, **fields))

    connect("shop", os.environ["TEST_MSSQL_URL"])
    sql("DROP TABLE IF EXISTS step_test; CREATE TABLE step_test (id INT, name NVARCHAR(20), day DATE)")
    try:
        sql("CREATE OR ALTER PROCEDURE step_report AS UPDATE step_test SET id = id + 1; SELECT * FROM step_test")
        (share / "in.csv").write_text("id,name,day\n1,50% 中,2025-03-07\n")
        load = {"source": {"connection": "share", "path": "in.csv"}, "connection": "shop", "table": "step_test"}
        run_import(run, ImportStep(**load, mode="append", after_sql="UPDATE step_test SET id = 10"))
        with pytest.raises(StepFailed, match="after_sql failed"):
            run_import(run, ImportStep(**load, mode="replace", after_sql="THROW 50000, 'no', 1"))
        sql("EXEC step_report", export={"connection": "share", "path": "out.csv"})
        assert (share / "out.csv").read_text() == "id,name,day\n11,50% 中,2025-03-07\n"
    finally:
        sql("DROP TABLE step_test; DROP PROCEDURE IF EXISTS step_report")
