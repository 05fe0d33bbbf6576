"""Data jobs: SQL, commands and file imports, with business dates. A Python job can call the same steps."""

from jobhost.datajobs import kinds, loads, pages
from jobhost.datajobs.command import CommandStep, run_command
from jobhost.datajobs.dates import calendars
from jobhost.datajobs.imports import ImportStep, run_import
from jobhost.datajobs.rules import CalendarRules
from jobhost.datajobs.runs import StepFailed
from jobhost.datajobs.sql import SqlStep, run_sql
from jobhost.datajobs.step import expand
from jobhost.host import Host
from jobhost.jobs import catalog_of
from jobhost.web import Site

__all__ = [
    "CalendarRules",
    "CommandStep",
    "ImportStep",
    "SqlStep",
    "StepFailed",
    "expand",
    "install",
    "run_command",
    "run_import",
    "run_sql",
]


def install(host: Host, site: Site) -> None:
    catalog = catalog_of(host)
    catalog.find_calendar = lambda name: calendars.find(name).is_working_day
    for kind in (kinds.SqlJob, kinds.CommandJob, kinds.ImportJob):
        catalog.add_kind(kind)
    host.claims.append(loads.claims)
    site.add(pages=pages.BLUEPRINTS, layout=pages.layout)
