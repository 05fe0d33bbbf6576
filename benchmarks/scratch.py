import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.installation import Installation
from tests.support.postgres import Postgres


@contextmanager
def scratch_installation(database: str = "SQLite") -> Iterator[Installation]:
    """A migrated installation in a temporary folder, on "SQLite" or "PostgreSQL", with full durability."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = (
            f"sqlite:///{folder}/jobhost.sqlite"
            if database == "SQLite"
            else stack.enter_context(Postgres(durable=True)).url()
        )
        installation = stack.enter_context(Installation(folder, url))
        installation.migrate()
        yield installation
