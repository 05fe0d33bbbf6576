"""Taking secrets out of an event: by the name of a field, and by their look inside a text."""

import re
from functools import lru_cache
from typing import Any

FILTERED = "[Filtered]"
TOO_DEEP = "[Too deep]"
DEEPEST = 40
LONGEST_LINE = 120

# No quantifier before the value is unbounded, so that a search takes time in proportion to the text.
_WORDS = (
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|credential|signature|cookie|authorization|[cx]srf"
    r"|(?:api|app|access|account|auth|client|encryption|licen[cs]e|master|private|sentry|signing|subscription)[-_ ]?key"
    r"|sess(?:ion)?[-_]?id|connection[-_]?string|credit[-_ ]?card|card[-_ ]?number|cv[vc]"
)
_SHORT_WORDS = "pass|pw|auth|sig|sid|session|jwt|otp|pin|ssn"  # Too common as parts of other words.
# ALL_HTTP and ALL_RAW are IIS's copies of every header.
_SECRET_NAME = re.compile(rf"{_WORDS}|(?:^|[-_.\[$])(?:{_SHORT_WORDS})\]?$|^all_(?:http|raw)$")
_HINT = re.compile("pass|pw|secret|token|credential|sig|cookie|auth|srf|key|sess|string|card|cv[vc]|bearer|eyj|@|jwt")

_NAME = rf"(?:(?:{_WORDS})(?:s|\d|[-_]?(?:key|hash|confirm\w{{0,6}}))?|(?<![a-z])(?:pass|pw|auth|sig|session|jwt))"
_ASSIGNED = rf"""{_NAME}(?:\\?["']|\]|%5D){{0,2}} {{0,3}}(?:=>|[:=](?![:=])|%3D) {{0,3}}"""
_QUOTED = r"""\[?b?(?:"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|\\".*?(?:\\"|$))"""
_URL_LOGIN = r"(://[^\s/:@]{0,200}:)[^\s/]{1,200}(?=@)"


def _pattern(*forms: str) -> re.Pattern[str]:
    """Each form is a group that is kept, and then the secret."""
    return re.compile("|".join(forms), re.IGNORECASE | re.MULTILINE)


_IN_TEXT = _pattern(
    r"((?:cookie|authorization): {0,3})[^\r\n]+",
    rf"({_ASSIGNED})(?:{_QUOTED}|(?:(?:bearer|basic) )?[^\s&;]+)",
    rf"""({_NAME}['"], ){_QUOTED}(?=\))""",  # A pair, as Python prints it.
    rf"(<\w{{0,30}}{_NAME}>)[^<]+",
    r"(\bbearer )[\w.~+/=-]{8,}",
    r"((?:\A|[?&])key=)[\w.%-]{16,}",  # In a query, a long one is an API key.
    r"()(?<![\w-])(?-i:eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    _URL_LOGIN,
)
# In source code, only a literal is a secret: `token = fetch()` must stay readable.
_IN_CODE = _pattern(rf"({_ASSIGNED}){_QUOTED}", r"""(["']bearer )[\w.~+/=-]{8,}""", _URL_LOGIN)
_CODE_FIELDS = frozenset({"context_line", "pre_context", "post_context"})


def scrub(value: Any, depth: int = 0, is_code: bool = False) -> Any:
    """A copy of JSON data without its secrets, and without the lone surrogates that UTF-8 cannot hold."""
    if isinstance(value, str):
        return (_hide_in_line if len(value) <= LONGEST_LINE else _hide)(value, is_code)
    if isinstance(value, dict):
        return _scrub_object(value, depth + 1) if depth < DEEPEST else TOO_DEEP
    if not isinstance(value, list):
        return value
    if not is_code and len(value) == 2 and _names_a_secret(value[0]):  # A header, as a pair.
        return [scrub(value[0]), FILTERED]
    return [scrub(each, depth + 1, is_code) for each in value] if depth < DEEPEST else TOO_DEEP


def _scrub_object(fields: dict[str, Any], depth: int) -> dict[str, Any]:
    copy = {}
    for given, value in fields.items():
        name, is_secret = (_read_short_name if len(given) <= LONGEST_LINE else _read_name)(given)
        if is_secret:
            copy[name] = FILTERED
        elif isinstance(value, str) and len(value) <= LONGEST_LINE:  # Most are, and this saves each a call.
            copy[name] = _hide_in_line(value, name in _CODE_FIELDS)
        else:
            copy[name] = scrub(value, depth, name in _CODE_FIELDS)
    if "Value" in copy and _names_a_secret(fields.get("Key") or fields.get("Name")):  # .NET's way to write a pair.
        copy["Value"] = FILTERED
    return copy


def _hide(text: str, is_code: bool) -> str:
    if not text.isascii():
        text = text.encode(errors="replace").decode()
    if not _HINT.search(text.lower()):  # Most texts end here, at a fraction of the cost.
        return text
    return (_IN_CODE if is_code else _IN_TEXT).sub(lambda found: found[found.lastindex or 0] + FILTERED, text)


def _read_name(name: str) -> tuple[str, bool]:
    """It is scrubbed too, since a body that was taken for a form is one long name. And whether it names a secret."""
    return _hide(name, False), bool(_SECRET_NAME.search(name[-100:].lower()))


def _names_a_secret(name: Any) -> bool:
    return (
        isinstance(name, str) and len(name) <= 100 and "=" not in name and " " not in name and _read_short_name(name)[1]
    )


# Events repeat their field names, file names and source lines.
_hide_in_line = lru_cache(maxsize=16384)(_hide)
_read_short_name = lru_cache(maxsize=4096)(_read_name)
