"""Building blocks for the pydantic models that validate input."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, StringConstraints

_NOT_IN_A_LINE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Input(BaseModel):
    """Refuses unknown fields, so that a misspelt one is not silently dropped."""

    model_config = ConfigDict(extra="forbid")


def one_line(text: str) -> str:
    if found := _NOT_IN_A_LINE.search(text):
        raise ValueError(f"must be one line of text, but holds the character U+{ord(found[0]):04X}")
    return text


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9000:
        raise ValueError("must lie between the years 1970 and 9000")
    return moment.astimezone(UTC)


Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000), AfterValidator(one_line)]
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(one_line)]
Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
