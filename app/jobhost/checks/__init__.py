"""HTTP health checks and heartbeats."""

from jobhost.alerts import alerter_of
from jobhost.alerts.names import section_of
from jobhost.checks import api, heartbeats, history, pages, store
from jobhost.checks.checker import Checker
from jobhost.checks.definition import Definition
from jobhost.host import Host
from jobhost.jobs.apply import add_section
from jobhost.web import Site

__all__ = ["install"]


def install(host: Host, site: Site) -> None:
    host.add_service(Checker(host))
    alerter_of(host).links.insert(0, pages.link)
    host.housekeeping.chores.append(history.tidy)
    add_section(host, "checks", section_of(Definition, store.save))
    site.add(api=api.api, pages=[pages.pages])
    site.add_open(heartbeats.routes)
