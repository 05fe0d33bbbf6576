"""What a reply means for a recipient, and whose fault a refusal is."""

import re
from typing import Literal, NamedTuple

from jobhost.mail.dispatch.session import Reply

# `deferred` and `unknown` spend one of the mail's attempts. `stalled` is the relay's fault, and spends none.
Kind = Literal["accepted", "refused", "deferred", "unknown", "stalled"]

_ACCOUNT_REPLIES = re.compile(
    r"""
      ^(432|454|530|534|535|538)                        # Sign-in is needed, or is not possible just now.
    | ^4\d\d[ -]4\.(3\.[12]|4\.5)\b                     # The relay is full, congested or shutting down.
    | ^5\d\d[ -]5\.(4\.5|2\.25[1-5]|7\.(30|57|139))\b   # Gmail's and Microsoft's limits and policies.
    | ^554[ -]5\.2\.0\b | ^554[ -]5\.2\.2\b.*(submission|storedrv)
    | frequency\ limited | \b(RP:[QT]RC|MI:(STC|DMC|SFQ))\b  # QQ and 163.
    | throttl | rate[ -]?limit | (sending|submission|daily|hourly)\ (\w+\ ){0,2}(quota|limit|rate)
    | too\ (many|much)\ (messages|e?-?mails?|connections|requests)
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ADDRESS = re.compile(r"(?<!\S)\S*@\S*")


class Verdict(NamedTuple):
    kind: Kind
    reply: str


def judge(reply: Reply) -> Verdict:
    if reply.ok:
        return Verdict("accepted", reply.text)
    if concerns_account(reply):
        return Verdict("stalled", reply.text)
    return Verdict("refused" if reply.code >= 500 else "deferred", reply.text)


def concerns_account(reply: Reply) -> bool:
    return bool(_ACCOUNT_REPLIES.search(_ADDRESS.sub("", reply.text[:1000])))


def is_one_recipient_too_many(reply: Reply) -> bool:
    """The rest can go in a transaction of their own (RFC 5321, 4.5.3.1.10)."""
    return bool(re.search(r"^\d+[ -][45]\.5\.3\b|too many recipients", reply.text, re.IGNORECASE))
