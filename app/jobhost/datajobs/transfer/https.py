import base64
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlunsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from jobhost.datajobs.runs import StepFailed
from jobhost.datajobs.transfer.place import CHUNK, Address, Source


class _SecureRedirects(HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any) -> Request | None:
        if not arguments[-1].startswith("https://"):
            raise StepFailed("the server redirects to an address that is not HTTPS")
        return super().redirect_request(*arguments)


class Https(Source):
    options = None  # Those that are not ours go to the server.

    def __init__(self, address: Address) -> None:
        self.root = ""  # The URL's own path may be a secret, so it stays out of the paths that messages show.
        self._address = address
        self._opener = build_opener(HTTPSHandler(context=address.tls_context()), _SecureRedirects())

    def check(self) -> None:
        try:
            self._open("", "HEAD").close()
        except HTTPError as error:  # Only its files need exist, not the folder itself.
            if error.code == HTTPStatus.UNAUTHORIZED or error.code >= 502:
                raise

    def names(self, folder: str) -> list[str]:
        raise StepFailed("HTTPS cannot list files, so the path must name one, without *")

    def download(self, path: str, write: Callable[[bytes], object]) -> None:
        try:
            response = self._open(path, "GET")
        except HTTPError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                raise FileNotFoundError from None
            raise
        with response:
            while chunk := response.read1(CHUNK):
                write(chunk)
            if response.length:  # http.client takes an early end for the end.
                raise StepFailed(f"the download of {path} was cut {response.length:,} bytes short")

    def _open(self, path: str, method: str) -> HTTPResponse:
        address = self._address
        path, _, query = path.partition("?")
        theirs = {name: value for name, value in address.options.items() if name not in ("timeout", "ca_file")}
        query = "&".join(filter(None, [urlencode(theirs), quote(query, safe="=&%+,/:")]))
        host = f"[{address.host}]" if ":" in address.host else address.host
        server = f"{host}:{address.port}" if address.port else host
        path = f"{quote(address.path.rstrip('/'))}/{quote(path.lstrip('/'), safe='/%')}"
        request = Request(urlunsplit(("https", server, path, query, "")), method=method)  # noqa: S310
        request.add_header("User-Agent", "Jobhost")
        if address.user:
            login = base64.b64encode(f"{address.user}:{address.password}".encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {login}")
        response: HTTPResponse = self._opener.open(request, timeout=address.timeout)
        return response
