"""Reading a notice that a mail server wrote for people: which addresses it names, and what it says of each."""

import re
from collections.abc import Collection, Sequence

from jobhost.mail.bounces.finding import addresses_in, as_reason, status_in
from jobhost.mail.models import Action

_FAILURE = re.compile(
    r"""
      undeliver | deliver\w*\s(\w+\s){0,3}(fail|error|problem) | (error|fail\w*|problem)\s(\w+\s){0,4}deliver
    | (not|n't|unable\sto)\s(\w+\s){0,3}deliver | (did|could)\snot\s(be\s)?reach | permanent\s(\w+\s)?(error|failure)
    | (user|recipient|address|mailbox)\w*\s(\w+\s){0,2}(unknown|rejected|not\sfound|full) | (unknown|no\ssuch)\suser
    | (?<![\w.:/-])[45][0-5]\d[ -]\#?[45]\.\d\.\d
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DELAY = re.compile(
    r"""
      (been|is|was|delivery)\sdelayed | warning\s(message\s)?only | only\sa\s(\w+\s)?warning | not\syet\sbeen\sdelivered
    | still\sundelivered | not\s(need|have)\sto\sre-?send | will\s(be\sretried|retry|(keep|continue)\s(to\s)?try)
    | attempts\swill\scontinue
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SUCCESS = re.compile(r"successfully\s(\w+\s)?(delivered|relayed)|(was|been)\sdelivered\s(succ|to)", re.IGNORECASE)
_FINAL = re.compile(r"this\sis\sa\spermanent|failed\spermanently|permanent\sfatal|given\sup\b", re.IGNORECASE)

# Lines that repeat the mail's own headers, which name those too who did get it.
_ECHO = re.compile(
    r"^[ \t>]{0,20}(to|cc|from|sender|subject|reply-to|message-id|references) ?:.*+(\n(?<=[,;]\n).*+)*",
    re.IGNORECASE | re.MULTILINE,
)
_SENDER_OR_ID = re.compile(
    r"\b(from|sender|contact|message-?id|id)\b[: \t]{0,9}<?[^\s<>@]{1,200}+@[^\s<>]++", re.IGNORECASE
)
_OFFICE = re.compile(r"(mailer-daemon|postmaster|abuse)@", re.IGNORECASE)


def action_in(notice: str) -> Action | None:
    words = " ".join(_ECHO.sub("", notice).split())
    if _DELAY.search(words) and not _FINAL.search(words):
        return "delayed"
    return "failed" if _FAILURE.search(words) else "delivered" if _SUCCESS.search(words) else None


def named(notice: str, bystanders: Collection[str]) -> list[str]:
    """The addresses that the notice is about. `bystanders` are case-folded."""
    found = {each.casefold(): each for each in addresses_in(_SENDER_OR_ID.sub("", _ECHO.sub("", notice)))}
    return [each for folded, each in found.items() if folded not in bystanders and not _OFFICE.match(each)]


def reasons(notice: str, addresses: Sequence[str]) -> dict[str, str]:
    """A line is about the address that was named last. What comes before them all is about each."""
    about: dict[str, list[str]] = {each.casefold(): [] for each in addresses}
    preamble: list[str] = []
    current = [preamble]
    for line in _ECHO.sub("", notice).split("\n"):
        if mentioned := {each.casefold() for each in addresses_in(line)} & about.keys():
            current = [about[each] for each in mentioned]
        for lines in current:
            if len(lines) < 30 and re.search(r"\w", line):
                lines.append(line[:1000])

    def reason(address: str) -> str:
        own = as_reason(" ".join(about[address.casefold()]))
        rest = re.sub(r"^\W{0,3}[^\s@]{1,64}@[\w.-]++[>\"]?[:.]*+ ?", "", own)
        before = as_reason(" ".join(preamble))
        return as_reason(f"{before} {rest}") if not rest or (status_in(before) and not status_in(rest)) else rest

    return {each: reason(each) for each in addresses}
