"""Reading a stored message back, to show it."""

import re
from base64 import b64encode
from collections.abc import Iterator
from email import policy
from email.message import MIMEPart
from email.parser import BytesFeedParser
from typing import cast
from urllib.parse import unquote

from jobhost.db import Database
from jobhost.mail import bodies


class Content:
    def __init__(self, database: Database, message: int) -> None:
        parser = BytesFeedParser(policy=policy.SMTPUTF8)
        for part in bodies.read(database, message):
            parser.feed(part)
        self._whole = cast(MIMEPart, parser.close())
        parts = list(_leaves(self._whole))
        self.files = [part for part in parts if part.get_content_disposition()]
        self._bodies = {part.get_content_subtype(): part for part in parts if not part.get_content_disposition()}

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [(name, str(value)) for name, value in self._whole.items()]

    @property
    def text(self) -> str | None:
        return self._bodies["plain"].get_content() if "plain" in self._bodies else None

    @property
    def has_html(self) -> bool:
        return "html" in self._bodies

    def html(self) -> str:
        """With its inline images built in, for a frame that may load nothing."""
        images = {str(part["Content-ID"]).strip("<>"): part for part in self.files if part["Content-ID"]}
        room = 50 << 20  # One image that is used a thousand times must not fill our memory.

        def embed(reference: re.Match[str]) -> str:
            nonlocal room
            if room < 0 or (image := images.get(unquote(reference[1]))) is None:
                return reference[0]
            data = b64encode(file_bytes(image)).decode()
            room -= len(data)
            return f"data:{image.get_content_type()};base64,{data}"

        html = re.sub(r"cid:([^\s\"'<>)]+)", embed, self._bodies["html"].get_content())
        return re.sub(r"<(?=link\b|i?frame\b)", "<x-", html, flags=re.IGNORECASE)  # These can connect despite a CSP.


def file_bytes(part: MIMEPart) -> bytes:
    content = part.get_content() if part.get_content_maintype() == "message" else part.get_payload(decode=True)
    return (
        content if isinstance(content, bytes) else content.as_bytes(policy=policy.SMTPUTF8.clone(refold_source="none"))
    )


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    if part.get_content_maintype() == "multipart":
        for each in part.iter_parts():
            yield from _leaves(each)
    else:
        yield part
