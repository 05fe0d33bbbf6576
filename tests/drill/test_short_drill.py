import pytest

from tests.drill import drill


@pytest.mark.timeout(400)
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_each_fault_once_breaks_no_promise(tmp_path, database):
    assert drill.run(tmp_path, database, seed=1, seconds=0) == []
