"""From what a caller asks for to the bytes that are stored and sent."""

from jobhost.mail.compose.addresses import Mailbox, parse_mailboxes
from jobhost.mail.compose.draft import Draft
from jobhost.mail.compose.letter import Letter, compose

__all__ = ["Draft", "Letter", "Mailbox", "compose", "parse_mailboxes"]
