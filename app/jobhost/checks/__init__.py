"""HTTP health checks and heartbeats."""

from jobhost.alerts import alerter_of
from jobhost.checks import api, heartbeats, pages
from jobhost.checks.checker import Checker
from jobhost.host import Host
from jobhost.web import Site

__all__ = ["install"]


def install(host: Host, site: Site) -> None:
    host.add_service(Checker(host))
    alerter_of(host).links.insert(0, pages.link)
    site.add(api=api.api, pages=[pages.pages])
    site.add_open(heartbeats.routes)
