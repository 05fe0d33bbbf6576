"""Reading an event. Every way in makes one in Sentry's shape, but any field may be missing or of a wrong type."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jobhost.problems import Invalid

LARGEST_EVENT = 1 << 20
TOO_LARGE = "An event may be 1 MB at most."

Json = dict[str, Any]


def parse_object(data: bytes, what: str) -> Json:
    try:
        parsed = json.loads(data.decode(json.detect_encoding(data), "replace"), strict=False)
    except (ValueError, RecursionError) as error:
        raise Invalid({what: f"is not JSON: {error}"}) from None
    if not isinstance(parsed, dict):
        raise Invalid({what: "must be a JSON object"})
    return parsed


def text(value: Any) -> str:
    return str(value) if isinstance(value, str | int | float) else ""


def mapping(value: Any) -> Json:
    """An object, or a list of pairs."""
    if isinstance(value, list):
        return {text(pair[0]): pair[1] for pair in value if isinstance(pair, list) and len(pair) == 2}
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    """`{"values": […]}`, a list, or one object."""
    if isinstance(value, dict):
        value = value.get("values", [value] if value else [])
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


@dataclass(frozen=True)
class Frame:
    fields: Json

    def __getitem__(self, name: str) -> str:
        return text(self.fields.get(name))

    @property
    def file(self) -> str:
        return self["filename"] or self["abs_path"] or self["module"]

    @property
    def in_app(self) -> bool:
        return self.fields.get("in_app") is True

    @property
    def variables(self) -> Json:
        return mapping(self.fields.get("vars"))

    @property
    def source(self) -> list[tuple[int | None, str, bool]]:
        """Each line's number, its text, and whether the frame is at it."""
        if not self["context_line"]:
            return []
        before, after = (self.fields.get(name) for name in ("pre_context", "post_context"))
        before, after = (each if isinstance(each, list) else [] for each in (before, after))
        at = self.fields.get("lineno")
        return [
            (at + offset if isinstance(at, int) else None, text(line), offset == 0)
            for offset, line in enumerate([*before, self["context_line"], *after], -len(before))
        ]


@dataclass(frozen=True)
class Raised:
    type: str
    message: str
    frames: list[Frame]
    """The innermost last."""

    @classmethod
    def of(cls, fields: Json) -> "Raised":
        frames = objects(mapping(fields.get("stacktrace")).get("frames"))
        return cls(text(fields.get("type")), text(fields.get("value")), [Frame(each) for each in frames])

    @property
    def culprit(self) -> Frame | None:
        """The innermost frame of the app's own code, or else of any."""
        return next(reversed([each for each in self.frames if each.in_app] or self.frames), None)


@dataclass(frozen=True)
class Event:
    fields: Json

    def __getitem__(self, name: str) -> str:
        return text(self.fields.get(name))

    def part(self, name: str) -> Json:
        return mapping(self.fields.get(name))

    @cached_property
    def chain(self) -> list[Raised]:
        """The exceptions, with the main one last. A message counts as one without a type."""
        if raised := [Raised.of(each) for each in objects(self.fields.get("exception"))]:
            return raised
        threads = [each for each in objects(self.fields.get("threads")) if each.get("current") or each.get("crashed")]
        return [Raised.of({"value": self.logged, "stacktrace": next(iter(threads), self.fields).get("stacktrace")})]

    @property
    def main(self) -> Raised:
        return self.chain[-1]

    @property
    def logged(self) -> str:
        return text(self._log_entry.get("formatted")) or self.template

    @property
    def template(self) -> str:
        """What was logged, before its parameters were filled in."""
        return text(self._log_entry.get("message")) or text(self._log_entry.get("formatted"))

    @property
    def title(self) -> str:
        words = ": ".join(filter(None, [self.main.type, self.main.message.strip()]))
        return words or self["detail"].strip().partition("\n")[0] or "(no message)"

    @property
    def breadcrumbs(self) -> list[Json]:
        return objects(self.fields.get("breadcrumbs"))

    @property
    def _log_entry(self) -> Json:
        return self.part("logentry") or self.part("message") or {"message": self["message"]}
