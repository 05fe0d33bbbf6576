"""Taking secrets out of an event: by the name of a field, and by their look inside a text."""

import re
from functools import lru_cache, partial
from typing import Any

FILTERED = "[Filtered]"
DEEPEST = 40

# No quantifier before the value is unbounded, so that a search takes time in proportion to the text.
_WORDS = (
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|credential|signature|cookie|authorization|[cx]srf"
    r"|(?:api|access|private|auth|sentry)[-_ ]?key|sess(?:ion)?[-_]?id|connection[-_]?string"
    r"|credit[-_ ]?card|card[-_ ]?number|cv[vc]"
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
    r"()(?<![\w-])(?-i:eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    _URL_LOGIN,
)
# In source code, only a literal is a secret: `token = fetch()` must stay readable.
_IN_CODE = _pattern(rf"({_ASSIGNED}){_QUOTED}", r"""(["']bearer )[\w.~+/=-]{8,}""", _URL_LOGIN)
_CODE_FIELDS = frozenset({"context_line", "pre_context", "post_context"})


def _hide(pattern: re.Pattern[str], text: str) -> str:
    if not _HINT.search(text.lower()):  # Most texts end here, at a fraction of the cost.
        return text
    return pattern.sub(lambda found: found[found.lastindex or 0] + FILTERED, text)


scrub_text = partial(_hide, _IN_TEXT)


@lru_cache(maxsize=4096)
def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.lower()))


def scrub(value: Any, depth: int = 0, pattern: re.Pattern[str] = _IN_TEXT) -> Any:
    """A copy of JSON data without its secrets."""
    if isinstance(value, str):
        return _hide(pattern, value)
    if not isinstance(value, dict | list):
        return value
    if depth == DEEPEST:
        return "[Too deep]"
    if isinstance(value, list):
        if pattern is _IN_TEXT and len(value) == 2 and _names_a_secret(value[0]):  # A header, as a pair.
            return [value[0], FILTERED]
        return [scrub(each, depth + 1, pattern) for each in value]
    if "Value" in value and _names_a_secret(value.get("Key") or value.get("Name")):  # .NET's way to write a pair.
        value = {**value, "Value": FILTERED}
    return {
        name: FILTERED
        if _is_secret(name[-100:])
        else scrub(each, depth + 1, _IN_CODE if name in _CODE_FIELDS else _IN_TEXT)
        for name, each in value.items()
    }


def _names_a_secret(name: Any) -> bool:
    return isinstance(name, str) and len(name) <= 100 and "=" not in name and " " not in name and _is_secret(name)
