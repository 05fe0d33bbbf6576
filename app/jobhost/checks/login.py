"""A check's password lives in a named connection, and goes only to the site that the connection names."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from jobhost.checks.definition import Definition
from jobhost.problems import Misconfigured
from jobhost.settings.connections import find_connection


def authorization(check: Definition, config: Mapping[str, Any]) -> dict[str, str]:
    """The headers that sign the check's request in."""
    if not check.login:
        return {}
    url, site = find_connection(config, check.login).url, urlsplit(check.url or "")
    with suppress(ValueError):
        login = urlsplit(url)
        if login.username and (login.scheme, login.hostname, login.port) == (site.scheme, site.hostname, site.port):
            pair = f"{unquote(login.username)}:{unquote(login.password or '')}"
            return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    raise Misconfigured(f"The connection {check.login} must hold {site.scheme}://user:password@{site.netloc}.")
