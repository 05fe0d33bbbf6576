"""What `jobhost` and `flask jobhost` have in common.

Features write plain click commands. `bind` gives each one an app context and plain error messages.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import click
from flask import Flask
from flask.cli import ScriptInfo

from jobhost.db import schema
from jobhost.host import current_host
from jobhost.host.attach import run_without_http
from jobhost.problems import Problem

MIGRATING = ("upgrade", "serve")  # Every other command needs a current schema.


@click.group()
def db() -> None:
    """Manage Jobhost's tables."""


@db.command()
def upgrade() -> None:
    """Create or migrate the tables. Safe when several run at once."""
    schema.upgrade(current_host().database)
    click.echo("Jobhost's tables are up to date.")


@click.command()
def worker() -> None:
    """Run the host without HTTP."""
    if not run_without_http(current_host()):
        raise click.ClickException("This process has retired. Start it again.")


def for_flask(commands: Iterable[click.Command]) -> click.Group:
    def load_app() -> Flask:
        return click.get_current_context().ensure_object(ScriptInfo).load_app()

    return click.Group("jobhost", [bind(each, load_app) for each in commands], help="Jobhost's commands.")


def bind(command: click.Command, load_app: Callable[[], Flask], *options: click.Option) -> click.Command:
    bound = copy.copy(command)
    if isinstance(bound, click.Group):
        bound.commands = {name: bind(each, load_app, *options) for name, each in bound.commands.items()}
        return bound

    def run(**arguments: Any) -> None:
        assert command.callback
        try:
            with load_app().app_context():
                if command.name not in MIGRATING:
                    current_host().check_schema()
                command.callback(**arguments)
        except Problem as problem:
            raise click.ClickException(str(problem)) from problem

    bound.callback, bound.params = run, [*command.params, *options]
    return bound
