"""Which events are the same error: those of one type, from one function, whose messages differ only in values."""

import hashlib
import json
import re
from typing import Any

from jobhost.errors.event import Event, text

LONGEST_MESSAGE = 1000

_VALUES = re.compile(
    r"https?://\S+|(?<![\w.+-])[\w.+-]++@[\w.-]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<![a-z0-9])-?[a-z]*+\d[a-z0-9]*+(?:[.,:/-]\d[a-z0-9]*+)*+",
    re.ASCII | re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")""")
_PYTHON_FRAME = re.compile(r'^ +File "(?:[^"\n]*[/\\])?([^"/\\\n]+)", line \d+, in (\S+)', re.MULTILINE)
_OTHER_FRAME = re.compile(r"^[ \t]+\S{1,4} ([^\s(]+) ?\(", re.MULTILINE)  # .NET translates its "at".
_RUNTIME = ("System.", "Microsoft.", "java.")
_DEFAULT = re.compile(r"\{\{ *default *\}\}")


def place(event: Event) -> str:
    """The function that failed. No line number, which would split the group at the next release."""
    if frame := event.main.culprit:
        return " in ".join(filter(None, [frame["module"] or frame.file, frame["function"]]))
    if python := _PYTHON_FRAME.findall(event["detail"]):
        return " in ".join(python[-1])
    functions: list[str] = _OTHER_FRAME.findall(event["detail"])
    return next(iter([each for each in functions if not each.startswith(_RUNTIME)] or functions), "")


def fingerprint(event: Event, where: str, given: Any) -> bytes:
    """`given` is the sender's own, as it came: scrubbing takes `["session", "expired"]` for a name and its secret."""
    parts = [text(each) for each in given] if isinstance(given, list) and given else ["{{ default }}"]
    parts = [_default(event, where) if _DEFAULT.fullmatch(each) else each for each in parts[:100]]
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:16]


def _default(event: Event, where: str) -> str:
    main = event.main
    message = ((main.message if main.type else event.template or main.message) or event.title)[:LONGEST_MESSAGE]
    if where:  # Without a place, what is quoted may be all that tells two errors apart.
        message = _QUOTED.sub("*", message)
    # A bundle's name holds a hash that changes with each release.
    where = re.sub(r"(?<=[.-])(?=[A-Za-z_]*\d)\w{8,}(?=\.)|\?\S*", "*", where[:LONGEST_MESSAGE])
    return "\n".join([main.type, where, _VALUES.sub("*", message)])
