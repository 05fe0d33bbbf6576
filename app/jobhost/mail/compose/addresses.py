"""Reading addresses as people type them. Only syntax is checked: an internal domain is as good as any."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import idna

from jobhost.fields import one_line

LONGEST_LIST = 50_000
LONGEST_NAME = 200

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_ITEM = re.compile(rf'(?:{_QUOTED}|[^,;"])++|"')
_NAME_AND_ADDRESS = re.compile(rf'((?:{_QUOTED}|[^"<>])*+)<([^<>]*)>')
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~\-\x80-\U0010ffff]++"
_LOCAL_PART = re.compile(rf"{_ATOM}(?:\.{_ATOM})*")


class Mailbox(NamedTuple):
    name: str
    address: str


def parse_mailboxes(text: str) -> list[Mailbox]:
    """`a@example.com; "Doe, Jo" <b@example.com>`, with commas or semicolons between."""
    if len(text) > LONGEST_LIST:
        raise ValueError(f"is longer than {LONGEST_LIST:,} characters")
    return [_parse_mailbox(item) for item in map(str.strip, _ITEM.findall(one_line(text.strip()))) if item]


def _parse_mailbox(text: str) -> Mailbox:
    found = _NAME_AND_ADDRESS.fullmatch(text)
    if not found:
        return Mailbox("", normalize_address(text))
    name = found[1].strip()
    if re.fullmatch(_QUOTED, name):
        name = re.sub(r"\\(.)", r"\1", name[1:-1]).strip()
    if len(name) > LONGEST_NAME:
        raise ValueError(f"has a name longer than {LONGEST_NAME} characters")
    return Mailbox(name, normalize_address(found[2].strip()))


def normalize_address(text: str) -> str:
    """The domain goes to lower case and ASCII. The part before the @ is the receiver's business, and stays."""
    local, at, domain = text.rpartition("@")
    local = unicodedata.normalize("NFC", local)
    if not at:
        fault = "it has no @ (a name that holds a comma needs quotes)"
    elif not _LOCAL_PART.fullmatch(local) or not local.isprintable() or "=?" in local:
        fault = "the part before the @ is empty, or has a character or a dot where none may be"
    elif len(domain) > 255 or not (ascii_domain := _ascii_domain(domain)):
        fault = "the part after the @ is not a domain name"
    elif (length := len(local.encode())) > 64 or length + len(ascii_domain) > 253:
        fault = "it is too long"
    else:
        return f"{local}@{ascii_domain}"
    raise ValueError(f"“{text[:100]}” is not a mail address: {fault}")


@lru_cache(maxsize=1024)
def _ascii_domain(domain: str) -> str | None:
    try:
        return idna.encode(domain, uts46=True).decode().removesuffix(".")
    except UnicodeError:
        return None
