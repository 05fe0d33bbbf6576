"""Our cookies. They are apart from Flask's session, which belongs to the user's app."""

from flask import Response, after_this_request, g, request, url_for

from jobhost.host import current_host
from jobhost.web.sessions import LIFETIME


def get(name: str) -> str | None:
    changed: dict[str, str | None] = g.get("jobhost_cookies", {})
    return changed.get(name, request.cookies.get(_full_name(name)))


def put(name: str, value: str | None) -> None:
    """Set the cookie, or delete it."""
    g.setdefault("jobhost_cookies", {})[name] = value

    @after_this_request
    def send(response: Response) -> Response:
        response.set_cookie(
            _full_name(name),
            value or "",
            max_age=LIFETIME if value else 0,
            path=url_for("jobhost.home").rstrip("/") or "/",
            secure=request.is_secure,
            httponly=True,
            samesite="Lax",
        )
        return response


def _full_name(name: str) -> str:
    # Browsers share cookies among the ports of a host, where a trial may run beside the real installation.
    return f"jobhost_trial_{name}" if current_host().settings.trial else f"jobhost_{name}"
