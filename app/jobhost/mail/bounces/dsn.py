"""Reading the fields of a delivery status notification (RFC 3464), as loosely as servers write them."""

import re
from collections.abc import Iterator

from jobhost.mail.bounces.finding import Finding, addresses_in, as_reason, status_in
from jobhost.mail.models import Action

_FIELD = re.compile(
    r"""^[ \t]{0,8}(original-recipient|final-recipient|action|status|diagnostic-code|remote-mta)[ ]?:
        (.*+(?:\n(?![ \t]{0,8}(?:action|status|\w{1,20}-[\w-]{1,30})[ ]?:|--)[ \t]*+\S.*+)*+) | ^[ \t]*+$""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_ACTIONS: dict[str, Action] = {
    "fail": "failed",
    "expi": "failed",
    "dela": "delayed",
    "deli": "delivered",
    "rela": "relayed",
    "expa": "relayed",
}
_CLASSES: dict[str, Action] = {"5": "failed", "4": "delayed", "2": "delivered"}


def read(text: str) -> Iterator[Finding]:
    for fields in _groups(text):
        original, final = (_address(fields.get(f"{each}-recipient", "")) for each in ("original", "final"))
        reason = as_reason(_untyped(fields.get("diagnostic-code", "")))
        status = status_in(fields.get("status", "")) or status_in(reason)
        action = _ACTIONS.get(fields.get("action", "").strip()[:4].lower()) or _CLASSES.get((status or reason)[:1])
        if action and (address := original or final):
            server = as_reason(_untyped(fields.get("remote-mta", "")))[:255]
            forwarded = final if final and final.casefold() != address.casefold() else None
            yield Finding(address, action, status, reason, server or None, forwarded)


def _groups(text: str) -> Iterator[dict[str, str]]:
    """A blank line ends a recipient's fields. Where that is missing, a field that comes again does."""
    fields: dict[str, str] = {}
    for name, value in _FIELD.findall(text):
        if not name or name.lower() in fields:
            yield fields
            fields = {}
        if name:
            fields[name.lower()] = value
    yield fields


def _untyped(value: str) -> str:
    return re.sub(r"^\s*+[\w-]++\s*+;", "", value).strip()


def _address(value: str) -> str | None:
    text = _untyped(value)
    if value.strip().lower().startswith("utf-8"):  # RFC 6533
        text = re.sub(r"\\x\{([0-9A-Fa-f]{2,5})\}", lambda code: chr(int(code[1], 16)), text)
    whole = re.fullmatch(r"<?([^\s<>@:\"]{1,64}@[^\s<>@]{1,255})>?", text)
    return whole[1] if whole and whole[1].isprintable() else next(iter(addresses_in(text)), None)
