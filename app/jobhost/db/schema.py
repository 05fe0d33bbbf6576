"""Migrating our tables, and keeping the user's migrations away from them."""

from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import comparators
from alembic.autogenerate.api import AutogenContext
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import DispatchPriority

from jobhost.db.columns import TABLE_PREFIX
from jobhost.db.database import Database, outages_as_unavailable
from jobhost.problems import Misconfigured

VERSION_TABLE = f"{TABLE_PREFIX}alembic_version"
MIGRATIONS = Path(__file__).parent.parent / "migrations"


class WrongSchema(Misconfigured):
    status = 503


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def upgrade(database: Database, revision: str = "head") -> None:
    """Apply the missing migrations, all or none. Safe when several processes call it at once."""
    with outages_as_unavailable(), database.backend.migrating() as connection:
        _known_revision(connection)
        command.upgrade(alembic_config(connection), revision)


def check(database: Database, upgrade_command: str) -> None:
    with database.read() as connection:
        if _known_revision(connection) != _revisions()[0]:
            raise WrongSchema(f"Jobhost's tables are missing or out of date. Run `{upgrade_command}`.")


@cache
def _revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory(MIGRATIONS).walk_revisions()]


def _known_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(sa.select(sa.table(VERSION_TABLE, sa.column("version_num"))))
    if revision and revision not in _revisions():
        raise WrongSchema(f"The database was migrated by a newer Jobhost (revision {revision}). Install that release.")
    return revision


@comparators.dispatch_for("autogenerate", priority=DispatchPriority.FIRST)
def _hide_our_tables(context: AutogenContext, _operations: Any) -> None:
    """The user's autogenerate would take tables that are not in their models for ones to drop."""
    if context.migration_context.version_table != VERSION_TABLE:
        context._name_filters.append(
            lambda name, kind, _parents: not (kind == "table" and str(name).startswith(TABLE_PREFIX))
        )
