"""Running a data job's step by itself."""

import io
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from jobhost.datajobs.runs import Stopped
from tests.support.basics import until


class LoneRun:
    """A run without a scheduler. It is for Monday 2025-03-10."""

    def __init__(self):
        self.scheduled_for = datetime(2025, 3, 10, 21, 5, tzinfo=ZoneInfo("Asia/Taipei"))
        self.stopping, self.output = threading.Event(), io.StringIO()
        self.log = logging.Logger("run")
        self.log.addHandler(logging.StreamHandler(self.output))
        self.memo, self.facts, self.reports = {}, {}, []

    def remember(self, **values):
        self.memo |= values

    def record(self, label, value):
        self.facts[label] = value

    def progress(self, done, total=None):
        self.reports.append((done, total))


class UsersDatabase:
    def __init__(self, url):
        self.url = url
        self._engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        self.kind = self._engine.dialect.name

    def run(self, *statements):
        """The last statement's rows."""
        with self._engine.connect().execution_options(no_parameters=True) as connection:
            result = [connection.exec_driver_sql(each) for each in statements][-1]
            return [tuple(row) for row in result] if result.returns_rows else None


def shop_on(*kinds):
    """Marks a test that concerns only some kinds of the user's database."""
    return pytest.mark.parametrize("shop", kinds, indirect=True)


@contextmanager
def stopped_once(run, condition):
    """Tell `run` to stop as soon as `condition()` holds, and expect the block to give way."""

    def stop():
        try:
            until(condition)
        finally:
            run.stopping.set()

    with ThreadPoolExecutor(1) as pool:
        stopper = pool.submit(stop)
        with pytest.raises(Stopped):
            yield
    stopper.result()
