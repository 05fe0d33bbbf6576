"""Sentry's protocol, so that any of its SDKs can report to us by changing its DSN."""

import re
import zlib
from collections.abc import Iterator

import brotli
from flask import Blueprint, Response, jsonify, request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge, UnsupportedMediaType

from jobhost.errors.event import LARGEST_EVENT, TOO_LARGE, parse_object, text
from jobhost.errors.intake import current_intake
from jobhost.host import current_host
from jobhost.problems import Invalid
from jobhost.web.bodies import read_body

LARGEST_ENVELOPE = 20 << 20  # It may carry attachments, which are skipped.
ENVELOPE_TOO_LARGE = "An envelope may be 20 MB at most, once decompressed."
MOST_ITEMS = 1000
CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Content-Type, Content-Encoding, X-Sentry-Auth, sentry-trace, baggage",
    "Access-Control-Expose-Headers": "Retry-After",
    "Access-Control-Max-Age": "86400",
}

routes = Blueprint("sentry", __name__)


@routes.post("/api/<id:project>/envelope/", strict_slashes=False)
def envelope(project: int) -> Response:
    _authenticate(project)
    body = _read(LARGEST_ENVELOPE, ENVELOPE_TOO_LARGE)
    end = _end_of_line(body, 0)
    event_id = text(_parse(body[:end], "envelope header").get("event_id"))
    # An envelope holds one event at most.
    payload = next((payload for kind, payload in _items(body, end + 1) if kind == "event"), None)
    return jsonify(id=event_id if payload is None else _store(project, payload, event_id))


@routes.post("/api/<id:project>/store/", strict_slashes=False)
def store(project: int) -> Response:
    """Where older SDKs send a bare event."""
    _authenticate(project)
    return jsonify(id=_store(project, _read(LARGEST_EVENT, TOO_LARGE), ""))


@routes.after_request
def _allow_browsers(response: Response) -> Response:
    response.headers.update(CORS)
    return response


def _authenticate(project: int) -> None:
    current_host().check_schema()
    current_intake().reporters.find(_key(), project)


def _key() -> str:
    in_header = re.search(r"sentry_key=([^\s,]+)", request.headers.get("X-Sentry-Auth", ""))
    return in_header[1] if in_header else request.args.get("sentry_key", "")


def _store(project: int, payload: bytes, event_id: str) -> str:
    fields = _parse(payload, "event")
    event_id = fields["event_id"] = event_id or text(fields.get("event_id"))
    current_intake().submit(fields, _key(), project)
    return event_id


def _parse(data: bytes, what: str) -> dict[str, object]:
    if len(data) > LARGEST_EVENT:
        raise RequestEntityTooLarge(TOO_LARGE)
    try:
        return parse_object(data, what)
    except Invalid as invalid:
        raise BadRequest(str(invalid)) from None


def _read(limit: int, too_large: str) -> bytes:
    data = read_body(limit, too_large)
    try:
        match request.headers.get("Content-Encoding", "identity").lower():
            case "gzip" | "deflate":
                data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, limit + 1)
            case "br":
                data = brotli.Decompressor().process(data, output_buffer_limit=limit + 1)
            case "identity" | "":
                pass
            case _:
                raise UnsupportedMediaType("The Content-Encoding may be gzip, deflate or br.")
    except (zlib.error, brotli.error):
        raise BadRequest("The body is not compressed as its Content-Encoding says.") from None
    if len(data) > limit:
        raise RequestEntityTooLarge(too_large)
    return data


def _items(body: bytes, position: int) -> Iterator[tuple[object, bytes]]:
    for _ in range(MOST_ITEMS):
        if position >= len(body):
            return
        start = _end_of_line(body, position) + 1
        if not (line := body[position:start].strip()):
            position = start
            continue
        header = _parse(line, "item header")
        length = header.get("length")
        if length is None:
            length = _end_of_line(body, start) - start
        elif not isinstance(length, int) or not 0 <= length <= max(0, len(body) - start):
            raise BadRequest("An item's length does not fit its envelope.")
        yield header.get("type"), body[start : start + length]
        position = start + length + 1
    raise RequestEntityTooLarge(f"An envelope may have {MOST_ITEMS} items at most.")


def _end_of_line(body: bytes, start: int) -> int:
    end = body.find(b"\n", start)
    return end if end >= 0 else max(start, len(body))
