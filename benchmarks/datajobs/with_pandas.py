"""pandas does the work in a fresh process, which prints its median seconds and peak megabytes: WORK URL FILE ROUNDS"""

import json
import statistics
import sys
import time

import pandas
import sqlalchemy as sa

from benchmarks.datajobs.memory import peak_megabytes

work, url, path, rounds = sys.argv[1:]
engine, seconds = sa.create_engine(url), []
for _ in range(int(rounds)):
    with engine.begin() as connection:
        if work == "import":
            connection.exec_driver_sql("TRUNCATE orders")
    began = time.perf_counter()
    if work == "import":
        frame = pandas.read_csv(path, parse_dates=["due", "placed"])  # PostgreSQL would refuse them as text.
        frame.to_sql("orders", engine, if_exists="append", index=False)
    else:
        pandas.read_sql("SELECT * FROM orders", engine).to_csv(path, index=False)
    seconds.append(time.perf_counter() - began)
print(json.dumps([statistics.median(seconds), peak_megabytes("self")]))
