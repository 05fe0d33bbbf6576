"""A row's key as one string: the same in memory, in Redis and in a URL."""

import re
from collections.abc import Sequence

from jobhost.cache.mirroring.values import as_text
from jobhost.problems import Invalid

_PART = re.compile(r"((?:[^\\:]|\\[\\:])*):")
_ESCAPED = re.compile(r"\\(.)")


def join(parts: Sequence[str]) -> str:
    if len(parts) == 1:
        return parts[0]
    return ":".join(part.replace("\\", "\\\\").replace(":", "\\:") for part in parts)


def split(key: str, columns: Sequence[str]) -> list[str]:
    if len(columns) == 1:
        return [key]
    parts: list[str] = []
    position = 0
    ended = f"{key}:"
    while len(parts) < len(columns) and (found := _PART.match(ended, position)):
        parts.append(_ESCAPED.sub(r"\1", found[1]))
        position = found.end()
    if len(parts) != len(columns) or position != len(ended):
        raise Invalid({"key": f"write it as {':'.join(columns)}, with a backslash before any : or \\ in a part"})
    return parts


def from_python(key: object, columns: Sequence[str]) -> str | None:
    """None if a part is None, since no row is kept under such a key."""
    parts = key if isinstance(key, tuple | list) else [key]
    if len(parts) != len(columns):
        raise Invalid({"key": f"give a value for each of: {', '.join(columns)}"})
    return None if None in parts else join([as_text(part) for part in parts])
