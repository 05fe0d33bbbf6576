"""Sending the queue to the relay.

The `Dispatcher` service works in `Shift`s. A shift reads due mail into a `Backlog`, and its `Desk` hands it to
`Lane`s, each of which has one SMTP `Session`. The `Ledger` commits what the lanes do, many at a time.
"""

from jobhost.mail.dispatch.dispatcher import Dispatcher

__all__ = ["Dispatcher"]
