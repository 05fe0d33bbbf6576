"""Storage: the engine, column types, and all that differs between SQLite and PostgreSQL."""

from jobhost.db.columns import MAX_ID, Id, UtcTime, id_column, metadata, now, one_of, storable
from jobhost.db.database import Database, insert_new, tally, wake
from jobhost.db.prepared import Prepared

__all__ = [
    "MAX_ID",
    "Database",
    "Id",
    "Prepared",
    "UtcTime",
    "id_column",
    "insert_new",
    "metadata",
    "now",
    "one_of",
    "storable",
    "tally",
    "wake",
]
