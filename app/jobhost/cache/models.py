import sqlalchemy as sa

from jobhost.db import UtcTime, id_column, metadata

# Messages that were taken off their queue unhandled. A row ends when it is replayed or discarded.
parked_messages = sa.Table(
    "jobhost_parked_messages",
    metadata,
    id_column(),
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("parked_at", UtcTime, nullable=False),
    sa.Column("failed_at", UtcTime, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column(
        "unreadable", sa.Boolean, nullable=False
    ),  # It was parked for its form, and not for an error in the user's code.
    sa.Column("replaying", sa.Boolean, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("error", sa.Text, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Index("jobhost_parked_messages_queue_ix", "queue", "replaying", "id"),
    sqlite_autoincrement=True,  # An old page's button must not reach a newer message.
)
