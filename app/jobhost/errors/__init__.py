"""Error intake, by HTTP, Sentry's protocol, Redis and from the app itself; and grouping."""

from jobhost.alerts import alerter_of
from jobhost.errors import api, expiry, pages, sentry
from jobhost.errors.capture import Capture
from jobhost.errors.intake import EXTENSION, Intake
from jobhost.host import Host
from jobhost.web import Site

__all__ = ["install"]


def install(host: Host, site: Site) -> None:
    intake = Intake(host)
    if host.settings.capture_errors:
        host.app.extensions[f"{EXTENSION}.capture"] = Capture(host, intake)  # Flask's signal holds it weakly.
    if host.settings.redis_url:
        from jobhost.errors.drain import Drain  # Only this needs the Redis client.

        host.add_service(Drain(host, intake))
    alerter_of(host).links.append(pages.link)
    host.housekeeping.chores.append(expiry.tidy)
    site.add(api=api.api, pages=[pages.pages])
    site.add_open(sentry.routes)
