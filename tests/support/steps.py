"""Running a data job's step by itself."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from jobhost.datajobs.runs import Stopped
from tests.support.basics import until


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
