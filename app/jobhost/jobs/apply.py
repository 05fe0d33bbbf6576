"""`jobhost apply FILE`. Each feature brings a section, such as `[jobs.NAME]`. A file applies whole or not at all."""

import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import sqlalchemy as sa

from jobhost.host import Host, current_host
from jobhost.jobs import store
from jobhost.jobs.catalog import current_catalog
from jobhost.problems import Invalid, naming_fields
from jobhost.web import audit

SECTIONS = "jobhost.apply"

Entries = dict[str, dict[str, Any]]
Section = Callable[[Entries], Callable[[sa.Connection], object]]
"""Checks the entries, by name, and returns the function that writes them."""


def add_section(host: Host, title: str, section: Section, order: int = 50) -> None:
    """Sections are written in rising `order`, in one transaction."""
    host.app.extensions.setdefault(SECTIONS, {})[title] = (order, section)


@contextmanager
def entry(name: str) -> Iterator[None]:
    """Puts `name` before the fields that an error in the block names."""
    try:
        with naming_fields():
            yield
    except Invalid as invalid:
        raise Invalid({f"{name}.{field}": message for field, message in invalid.fields.items()}) from None


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def apply(file: Path) -> None:
    """Add or update what a TOML file defines. Nothing is deleted."""
    host = current_host()
    sections = host.app.extensions[SECTIONS]
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"{file} is not TOML in UTF-8: {error}") from None
    for title, entries in document.items():
        if title not in sections:
            raise Invalid({title: f"unknown section; use {', '.join(sections)}"})
        if not isinstance(entries, dict) or not all(isinstance(each, dict) for each in entries.values()):
            raise Invalid({title: f"write each entry under a heading [{title}.NAME]"})
    writes = {}
    for title in sorted(document, key=lambda title: sections[title][0]):
        with entry(title):
            writes[title] = sections[title][1](document[title])
    with host.database.write() as connection:
        for title, write in writes.items():
            with entry(title):
                write(connection)
    audit.record_command()
    for title in writes:
        click.echo(f"Applied {title}: {', '.join(document[title]) or 'none'}")


def job_section(entries: Entries) -> Callable[[sa.Connection], None]:
    catalog, accepted = current_catalog(), {}
    for name, fields in entries.items():
        with entry(name):
            accepted[name] = catalog.accept(fields)

    def write(connection: sa.Connection) -> None:
        store.take_changes(connection)
        for name, job in accepted.items():
            with entry(name):
                store.save(catalog, connection, name, job)
        for name in accepted:
            with entry(name):
                store.check_then(catalog, connection, name)

    return write
