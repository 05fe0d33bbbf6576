"""One spelling for a column's value, whether it came from an event or from the source.

Every value is text or None, as in Canal's events. Where Canal and a query differ, both are brought to one form.
"""

import re
import struct
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial

from pydantic_core import to_json

Row = dict[str, str | None]
Respell = Callable[[str], str]

_TYPE = re.compile(r"\s*(\w*)\s*(?:\((.*)\))?", re.DOTALL)
_LABEL = re.compile(r"'((?:[^']|'')*)'")


def as_text(value: object) -> str:
    """What a driver returned, or a caller gave as a key."""
    match value:
        case str():
            return str.__str__(value)  # For a member of a string enum, its value.
        case bool():
            return str(int(value))
        case bytes() | bytearray() | memoryview():
            return bytes(value).decode("latin-1")
        case Decimal():
            return format(value, "f")
        case dict() | list():
            return to_json(value).decode()
    return str(value)


@lru_cache(maxsize=4096)
def respelling(mysql_type: str) -> Respell | None:
    """What Canal's text for a column of this type needs, if anything."""
    found = _TYPE.match(mysql_type)
    assert found
    details = found[2] or ""
    labels = [label.replace("''", "'") for label in _LABEL.findall(details)]
    match found[1].lower():
        case "float":
            return single_precision
        case "double" | "real":
            return lambda text: repr(float(text))
        case "enum" if labels:
            return partial(_enum_label, dict(zip(map(str, range(len(labels) + 1)), ["", *labels], strict=True)))
        case "set" if labels:
            return partial(_set_labels, labels)
        case "binary" if details.isdecimal():  # The binary log leaves out the padding.
            return lambda text: text.ljust(min(int(details), 255), "\0")
    return None


def single_precision(text: str) -> str:
    """The shortest number that means the same FLOAT. Java and MySQL each print it differently."""
    exact = _as_float32(float(text))
    candidates = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return repr(next((each for each in candidates if _as_float32(each) == exact), exact))


def _as_float32(number: float) -> float:
    rounded: float = struct.unpack("f", struct.pack("f", number))[0]
    return rounded


def _enum_label(by_ordinal: dict[str, str], text: str) -> str:
    return by_ordinal.get(text, text)


def _set_labels(labels: list[str], text: str) -> str:
    if not text.removeprefix("-").isdecimal():
        return text
    bits = int(text)
    return ",".join(label for position, label in enumerate(labels) if bits >> position & 1)
