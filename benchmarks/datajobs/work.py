"""One piece of work in a fresh process, which prints its seconds and its peak memory: WHO NAME URL FOLDER FILE"""

import json
import resource
import sys
import time
from pathlib import Path

import sqlalchemy as sa

from tests.support.lone_run import LoneRun


def with_jobhost(name: str, url: str, folder: str, file: str):
    from jobhost import create_app
    from jobhost.datajobs import ImportStep, SqlStep, run_import, run_sql

    config = {"JOBHOST_HOME": folder, "JOBHOST_CONNECTION_SHOP": url, "JOBHOST_CONNECTION_SHARE": f"file://{folder}"}
    create_app({**config, "JOBHOST_DATABASE_URL": f"sqlite:///{folder}/own"}, check_schema=False).app_context().push()
    place = {"connection": "share", "path": file}
    if name == "import":
        return lambda: run_import(
            LoneRun(), ImportStep(source=place, connection="shop", table="orders", mode="replace")
        )
    return lambda: run_sql(LoneRun(), SqlStep(connection="shop", sql="SELECT * FROM orders", export=place))


def with_pandas(name: str, url: str, folder: str, file: str):
    import pandas

    engine, path = sa.create_engine(url), Path(folder, file)
    if name == "import":
        dates = ["due", "placed"]  # PostgreSQL would refuse them as text.
        return lambda: pandas.read_csv(path, parse_dates=dates).to_sql(
            "orders", engine, if_exists="append", index=False
        )
    return lambda: pandas.read_sql("SELECT * FROM orders", engine).to_csv(path, index=False)


def peak_megabytes() -> float:
    """With the child that reads a workbook. Its peak is never reported below ours, so the sum is an upper bound."""
    own = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    child = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return (int(own.split()[1]) + child) / 1024


if __name__ == "__main__":
    who, *arguments = sys.argv[1:]
    work = (with_jobhost if who == "jobhost" else with_pandas)(*arguments)
    sa.create_engine(arguments[1]).connect().close()  # Neither side's time includes loading the driver.
    began = time.perf_counter()
    work()
    print(json.dumps([time.perf_counter() - began, peak_megabytes()]))
