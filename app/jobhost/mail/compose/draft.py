"""A mail as a caller describes it. Whatever passes here can be composed and sent."""

import binascii
import re
from email.utils import parsedate_to_datetime
from typing import Annotated, Any, Self

import pybase64
from pydantic import AfterValidator, Field, PlainValidator, StringConstraints, field_validator, model_validator

from jobhost.fields import Input, Label, Line, Moment, one_line
from jobhost.mail.compose import headers
from jobhost.mail.compose.addresses import Mailbox, parse_mailboxes
from jobhost.mail.models import Priority
from jobhost.problems import Invalid

MOST_RECIPIENTS = 100
LARGEST_MESSAGE = 25 << 20

ADDRESS_HEADERS = ("reply-to", "sender", "disposition-notification-to", "return-receipt-to")
_FIELD_HEADERS = ("from", "to", "cc", "bcc", "subject")
_OUR_HEADERS = re.compile(r"mime-version|content-(type|transfer-encoding|disposition|length)|return-path|resent-.*")
_MACHINE_HEADERS = re.compile(r"list-.*|message-id|in-reply-to|references|date")
_WORD = r"[A-Za-z0-9!#$&^_.+-]+"
_CONTENT_TYPE = re.compile(rf'{_WORD}/{_WORD}(?: *; *{_WORD}=(?:{_WORD}|"[ !#-\[\]-~]*"))*')
_ID = r"[!#-'*-;=?-\[\]-~]{1,250}"


def _mailboxes(value: Any) -> list[Mailbox]:
    items = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise ValueError("must be a string or a list of strings")
    found: list[Mailbox] = []
    for item in items:
        found += parse_mailboxes(item)
        if len(found) > MOST_RECIPIENTS:
            raise ValueError(f"a message may have {MOST_RECIPIENTS} recipients at most")
    return found


def one_mailbox(value: Any) -> Mailbox | None:
    found = _mailboxes(value)
    if len(found) > 1:
        raise ValueError("must be one address")
    return found[0] if found else None


def _file_content(value: Any) -> bytes:
    if isinstance(value, bytes):  # Only from Python.
        return value
    try:
        return pybase64.b64decode("".join(value.split()), validate=True)
    except (binascii.Error, ValueError, AttributeError):
        raise ValueError("must be base64") from None


def _content_type(value: str) -> str:
    if not _CONTENT_TYPE.fullmatch(value):
        raise ValueError("must be a media type, such as application/pdf")
    return value


def _content_id(value: str) -> str:
    value = value.removeprefix("<").removesuffix(">")
    if not re.fullmatch(_ID, value):
        raise ValueError("must be up to 250 ASCII characters, without spaces, quotes or brackets")
    return value


Mailboxes = Annotated[list[Mailbox], PlainValidator(_mailboxes, json_schema_input_type=str | list[str] | None)]
Body = Annotated[str, Field(max_length=LARGEST_MESSAGE)]
HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, max_length=20_000), AfterValidator(one_line)]


class Attachment(Input):
    filename: Annotated[Line, Field(min_length=1, max_length=255)]
    content: Annotated[
        bytes, PlainValidator(_file_content, json_schema_input_type=str), Field(description="In base64.")
    ]
    content_type: Annotated[Line, Field(max_length=255), AfterValidator(_content_type)] | None = Field(
        default=None, description="By default, guessed from the file name."
    )
    content_id: Annotated[Line, AfterValidator(_content_id)] | None = Field(
        default=None, description="Lets the HTML show this file as `cid:…`."
    )


class Draft(Input):
    model_config = {"json_schema_extra": {"examples": [{"to": "you@example.com", "subject": "Hello", "text": "Hi."}]}}

    to: Mailboxes = Field(default_factory=list)
    cc: Mailboxes = Field(default_factory=list)
    bcc: Mailboxes = Field(default_factory=list)
    reply_to: Mailboxes = Field(default_factory=list)
    sender: Annotated[Mailbox | None, PlainValidator(one_mailbox, json_schema_input_type=str | None)] = Field(
        default=None, alias="from", description="By default, the setting MAIL_FROM."
    )
    subject: Line = ""
    text: Body | None = None
    html: Body | None = None
    headers: dict[str, HeaderValue] = Field(default_factory=dict, max_length=100)
    attachments: list[Attachment] = Field(default_factory=list, max_length=100)
    send_at: Moment | None = None
    priority: Priority = "normal"
    tags: list[Label] = Field(default_factory=list, max_length=20)

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, given: dict[str, str]) -> dict[str, str]:
        seen: set[str] = set()
        for name, value in given.items():
            try:
                if name.lower() in seen:
                    raise ValueError("is given twice")
                _check_header(name, value)
            except ValueError as error:
                raise Invalid({name[:100]: str(error)}) from None
            seen.add(name.lower())
        return given

    @field_validator("attachments")
    @classmethod
    def _check_content_ids(cls, given: list[Attachment]) -> list[Attachment]:
        for number, each in enumerate(given):
            if each.content_id and any(other.content_id == each.content_id for other in given[:number]):
                raise Invalid({f"{number}.content_id": "another attachment has this id"})
        return given

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        count = len(self.to) + len(self.cc) + len(self.bcc)
        if not count:
            raise Invalid({"to": "a message needs a recipient"})
        if count > MOST_RECIPIENTS:
            raise Invalid({"to": f"a message may have {MOST_RECIPIENTS} recipients at most, with cc and bcc"})
        if self.text is None and self.html is None and not self.attachments:
            raise Invalid({"text": "a message needs text, html or an attachment"})
        if self.reply_to and any(name.lower() == "reply-to" for name in self.headers):
            raise Invalid({"reply_to": "give this or the header Reply-To, not both"})
        return self


def is_for_machines(name: str, value: str) -> bool:
    return bool(_MACHINE_HEADERS.fullmatch(name.lower())) or (value.startswith("<") and headers.fits(name, value))


def _check_header(name: str, value: str) -> None:
    lower = name.lower()
    if not re.fullmatch(r"[!-9;-~]{1,76}", name):
        raise ValueError("a header's name is up to 76 ASCII characters, without spaces or colons")
    if lower in _FIELD_HEADERS:
        raise ValueError(f"use the field `{lower}`")
    if _OUR_HEADERS.fullmatch(lower):
        raise ValueError("this header cannot be set")
    if lower in ADDRESS_HEADERS and not _mailboxes(value):
        raise ValueError("must be an address")
    if lower == "message-id" and not re.fullmatch(rf"<{_ID}>", value):
        raise ValueError("must look like <unique@example.com>")
    if lower == "date":
        parsedate_to_datetime(value)
    if is_for_machines(name, value) and not headers.fits(name, value):
        raise ValueError("is sent literally, so it must be ASCII, with a space at least every 900 characters")
