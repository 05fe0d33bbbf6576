"""The ways in which a request to Jobhost is turned down, whether it came by HTTP, page, CLI or Python."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

MOST_FIELDS_REPORTED = 20


class Problem(Exception):
    """An error whose text is written for the user, and holds no secret."""

    status = 500


class Misconfigured(Problem):
    pass


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class Unavailable(Problem):
    """The database cannot be used just now. Trying again later may work."""

    status = 503


class Invalid(Problem, ValueError):
    """Bad input: what is wrong with each field, by the field's dotted path."""

    status = 422

    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {message}" for field, message in fields.items()))
        self.fields = fields

    @classmethod
    def of(cls, error: ValidationError) -> "Invalid":
        fields: dict[str, str] = {}
        for each in error.errors(include_input=False, include_url=False)[:MOST_FIELDS_REPORTED]:
            path = [str(step) for step in each["loc"]]
            cause = each.get("ctx", {}).get("error")
            if isinstance(cause, Invalid):  # A check across fields names the culprit itself.
                fields |= {".".join([*path, field]): message for field, message in cause.fields.items()}
            else:
                fields[".".join(path) or "body"] = each["msg"].removeprefix("Value error, ")
        return cls(fields)


@contextmanager
def naming_fields() -> Iterator[None]:
    """Turn pydantic's errors into `Invalid`."""
    try:
        yield
    except ValidationError as error:
        raise Invalid.of(error) from None
