"""Importing this keeps the user's migrations away from our tables."""

from typing import Any

from alembic.autogenerate import comparators
from alembic.autogenerate.api import AutogenContext
from alembic.util import DispatchPriority

from jobhost.db.columns import TABLE_PREFIX
from jobhost.db.schema import VERSION_TABLE


@comparators.dispatch_for("autogenerate", priority=DispatchPriority.FIRST)
def _hide_our_tables(context: AutogenContext, _operations: Any) -> None:
    """The user's autogenerate would take tables that are not in their models for ones to drop."""
    if context.migration_context.version_table != VERSION_TABLE:
        context._name_filters.append(
            lambda name, kind, _parents: not (kind == "table" and str(name).startswith(TABLE_PREFIX))
        )
