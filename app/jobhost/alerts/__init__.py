"""Projects, their owners, and durable notification."""

from jobhost.alerts import api, courier, pages
from jobhost.alerts.alerter import EXTENSION, Alert, Alerter
from jobhost.alerts.notifier import Notifier
from jobhost.alerts.relay_watch import RelayWatch
from jobhost.host import Host
from jobhost.web import Site

__all__ = ["Alert", "Alerter", "alerter_of", "install"]


def install(host: Host, site: Site) -> None:
    alerter = Alerter(host)
    host.app.extensions[f"{EXTENSION}.watches"] = [RelayWatch(host, alerter)]
    host.claims.append(courier.claims)
    host.add_service(Notifier(host))
    host.add_service(courier.Courier(host))
    site.add(api=api.api, pages=[pages.pages], layout=pages.layout)


def alerter_of(host: Host) -> Alerter:
    alerter: Alerter = host.app.extensions[EXTENSION]
    return alerter
