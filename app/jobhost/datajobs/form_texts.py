"""Lists and mappings as a form's text areas hold them: an item on each line."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress

from jobhost.problems import Invalid


def to_lines(items: Iterable[str]) -> str:
    return "\n".join(map(_quoted, items))


def from_lines(text: object) -> list[str]:
    """A line in double quotes is a JSON string, so that an item can be empty, or have spaces at its ends."""
    return [_unquoted(line) for line in map(str.strip, str(text).split("\n")) if line]


def to_pairs(mapping: Mapping[str, str]) -> str:
    return "\n".join(f"{key} = {value}" for key, value in mapping.items())


def from_pairs(text: object, field: str) -> dict[str, str]:
    pairs = [line.rpartition("=") for line in str(text).split("\n") if line.strip()]
    if wrong := [value for _, sign, value in pairs if not sign]:
        raise Invalid({field: f"write each line as `header = column`, not {wrong[0].strip()!r:.100}"})
    return {key.strip(): value.strip() for key, _, value in pairs}


def _quoted(item: str) -> str:
    plain = item.isprintable() and from_lines(item) == [item]
    return item if plain else json.dumps(item, ensure_ascii=False)


def _unquoted(line: str) -> str:
    with suppress(ValueError):
        if line.startswith('"'):
            return str(json.loads(line))
    return line
