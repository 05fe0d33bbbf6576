"""Data jobs: SQL, commands and file imports, with business dates. A Python job can call the same steps."""

from jobhost.datajobs import loads, pages
from jobhost.datajobs.command import CommandStep, run_command
from jobhost.datajobs.imports import ImportStep, run_import
from jobhost.datajobs.rules import CalendarRules
from jobhost.datajobs.runs import StepFailed
from jobhost.datajobs.sql import SqlStep, run_sql
from jobhost.datajobs.step import expand
from jobhost.host import Host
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
    host.claims.append(loads.claims)
    site.add(pages=pages.BLUEPRINTS, layout=pages.layout)
