"""Projects, their owners, and durable notification."""

from jobhost.alerts import api, courier, expiry, pages, projects
from jobhost.alerts.alerter import EXTENSION, Alert, Alerter
from jobhost.alerts.names import section_of
from jobhost.alerts.notifier import Notifier
from jobhost.alerts.relay_watch import RelayWatch
from jobhost.alerts.run_watch import RunWatch
from jobhost.host import Host
from jobhost.jobs.apply import add_section
from jobhost.web import Site

__all__ = ["Alert", "Alerter", "alerter_of", "install"]


def install(host: Host, site: Site) -> None:
    alerter = Alerter(host)
    host.app.extensions[f"{EXTENSION}.relay"] = RelayWatch(host, alerter)
    host.claims.append(courier.claims)
    for service in (Notifier(host), courier.Courier(host), RunWatch(host, alerter)):
        host.add_service(service)
    host.housekeeping.chores.append(expiry.tidy)
    add_section(host, "projects", section_of(projects.ProjectInput, projects.save), order=10)
    site.add(api=api.api, pages=[pages.pages], layout=pages.layout)


def alerter_of(host: Host) -> Alerter:
    alerter: Alerter = host.app.extensions[EXTENSION]
    return alerter
