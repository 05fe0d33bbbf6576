"""The installation as a whole: the overview, the metrics and `jobhost doctor`."""

from jobhost.host import Host
from jobhost.operations import activity, api, pages
from jobhost.operations.doctor import doctor
from jobhost.web import Site

__all__ = ["doctor", "install"]


def install(host: Host, site: Site) -> None:
    host.housekeeping.chores.append(activity.tidy)
    site.add(api=api.api, pages=[pages.pages], layout=pages.layout)
