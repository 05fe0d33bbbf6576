"""Writing header lines. Each function returns whole lines, folded, with their CRLF."""

import re
from binascii import b2a_base64
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from jobhost.mail.compose.addresses import Mailbox

WIDTH = 76
LONGEST_LINE = 998

_WORDS = re.compile(r"[ \t]*[^ \t]+")
_PLAIN_NAME = re.compile(r"[\w!#$%&'*+/^`{|}~-]+(?: [\w!#$%&'*+/^`{|}~-]+)*", re.ASCII)


def literal(name: str, value: str) -> str:
    """A header that programs read, such as `List-Unsubscribe`. They would not understand encoded words."""
    if len(name) + len(value) + 2 <= WIDTH:
        return f"{name}: {value}\r\n"
    lines = [f"{name}:"]
    for number, word in enumerate(_WORDS.findall(f" {value}")):
        if number and len(lines[-1]) + len(word) > WIDTH:
            lines.append(word)
        else:
            lines[-1] += word
    return "\r\n".join(lines) + "\r\n"


def fits(name: str, value: str) -> bool:
    """Whether `literal` can write it."""
    room = LONGEST_LINE - len(name) - 1
    return value.isascii() and (len(value) < room or max(map(len, _WORDS.findall(f" {value}"))) <= room)


def text(name: str, value: str) -> str:
    """A header that people read. What only looks like an encoded word is encoded, so that it stays as typed."""
    return literal(name, value if "=?" not in value and fits(name, value) else encoded_words(value))


def mailboxes(name: str, boxes: Iterable[Mailbox], *, ascii_only: bool = False) -> str:
    return literal(name, ", ".join([_mailbox(box, ascii_only) for box in boxes]))


def _mailbox(box: Mailbox, ascii_only: bool) -> str:
    if ascii_only and not box.address.isascii():  # Shown as the name of an empty group, as RFC 6857 does.
        return f"{encoded_words(f'{box.name} <{box.address}>'.strip())} :;"
    if not box.name:
        return box.address
    if _PLAIN_NAME.fullmatch(box.name):
        return f"{box.name} <{box.address}>"
    # Some readers put a space between two encoded words of a name, so these are as long as they may be.
    return f"{_quoted(box.name) if _can_quote(box.name) else encoded_words(box.name, 45)} <{box.address}>"


def file_names(filename: str) -> tuple[str, str]:
    """The parameters for Content-Type and Content-Disposition. QQ and Outlook read only the first."""
    if _can_quote(filename):
        return f"name={_quoted(filename)}", f"filename={_quoted(filename)}"
    pieces = [quote(piece, safe="") for piece in _pieces(filename, 18)]
    pieces[0] = f"utf-8''{pieces[0]}"
    standard = "; ".join(f"filename*{number}*={piece}" for number, piece in enumerate(pieces))
    return f'name="{encoded_words(filename)}"', standard


def encoded_words(value: str, size: int = 39) -> str:
    return " ".join([f"=?utf-8?b?{b2a_base64(piece, newline=False).decode()}?=" for piece in _pieces(value, size)])


def _pieces(value: str, size: int) -> Iterator[bytes]:
    """UTF-8, never cut inside a character."""
    data, start = value.encode(), 0
    while start < len(data):
        end = start + size
        while end < len(data) and data[end] & 0xC0 == 0x80:
            end -= 1
        yield data[start:end]
        start = end


def _can_quote(value: str) -> bool:
    return value.isascii() and "=?" not in value


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
