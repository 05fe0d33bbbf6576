"""Puts the features into a Flask app."""

import importlib
import sys
from typing import TypeVar

import click
from flask import Flask, has_app_context
from flask_sqlalchemy import SQLAlchemy

from jobhost import alerts, cache, checks, commands, datajobs, errors, jobs, mail, operations
from jobhost.db.locate import own_url
from jobhost.host import Host, Service, current_host
from jobhost.host.attach import attach
from jobhost.host.host import EXTENSION
from jobhost.problems import Misconfigured
from jobhost.settings import Settings
from jobhost.web import Site
from jobhost.web import commands as web_commands
from jobhost.web.guard import Authorize

if "gunicorn.arbiter" not in sys.modules:  # A server drafts no migrations, and is spared alembic's memory.
    import jobhost.db.alembic_guard  # noqa: F401

AnyService = TypeVar("AnyService", bound=Service)

COMMANDS: list[click.Command] = [
    commands.db,
    commands.worker,
    web_commands.key,
    web_commands.user,
    operations.doctor,
    *jobs.COMMANDS,
    *mail.COMMANDS,
]


class Jobhost:
    """The Flask extension. Work can be declared on it before or after `init_app`.

    `authorize` replaces our sign-in. It is called for each page, and returns `True` or `"admin"`,
    `"viewer"`, `False`, or a response such as a redirect to the app's own sign-in.
    """

    command = "flask jobhost"

    def __init__(
        self,
        app: Flask | None = None,
        db: SQLAlchemy | None = None,
        *,
        url_prefix: str = "/jobhost",
        authorize: Authorize | None = None,
    ) -> None:
        self._db = db
        self._url_prefix = url_prefix
        self._authorize = authorize
        self._host: Host | None = None
        self._services: list[Service] = []
        self._modules: set[str] = set()
        self._cache = cache.Cache()
        self.consume = self._cache.consume
        self.mirror = self._cache.mirror
        self._jobs = jobs.Jobs()
        self.task = self._jobs.task
        self.schedule = self._jobs.schedule
        self.enqueue = self._jobs.enqueue
        self._calendars = datajobs.CalendarRules()
        self.calendar = self._calendars.add
        if app is not None:
            self.init_app(app)

    def init_app(
        self,
        app: Flask,
        db: SQLAlchemy | None = None,
        *,
        url_prefix: str | None = None,
        authorize: Authorize | None = None,
    ) -> None:
        if EXTENSION in app.extensions:
            raise Misconfigured("Jobhost is already set up on this app.")
        settings = Settings.load(app.config)
        self._host = host = Host(app, _find_db(app, db or self._db, settings), settings, self.command)
        site = Site(host, self._url_prefix if url_prefix is None else url_prefix, authorize or self._authorize)
        self._install_features(host, site)
        site.mount(home="operations.overview")
        app.cli.add_command(commands.for_flask(COMMANDS))
        app.extensions["jobhost"] = self
        for service in self._services:
            host.add_service(service)
        for name in settings.modules:
            self._register_module(name)
        attach(host)

    @property
    def app(self) -> Flask:
        return self._current().app

    @property
    def db(self) -> SQLAlchemy:
        return self._current().db

    def service(self, service: AnyService) -> AnyService:
        """Run `service` in one process of the installation, or in each if its `every_process` is true."""
        if not isinstance(service, Service):
            raise Misconfigured("host.service() takes an instance of a subclass of jobhost.Service.")
        if self._host:
            self._host.add_service(service)
        self._services.append(service)
        return service

    def _install_features(self, host: Host, site: Site) -> None:
        operations.install(host, site)
        mail.install(host, site)
        self._jobs.install(host, site)
        alerts.install(host, site)
        errors.install(host, site)
        checks.install(host, site)
        self._calendars.install(host)
        datajobs.install(host, site)
        self._cache.install(host, site)

    def _current(self) -> Host:
        if self._host is None:
            raise Misconfigured("Jobhost has no app yet: call init_app(app, db) first.")
        return current_host() if has_app_context() else self._host

    def _register_module(self, name: str) -> None:
        if name in self._modules:
            return
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise Misconfigured(f"JOBHOST_MODULES: cannot import {name}: {error}") from error
        if not hasattr(module, "register"):
            raise Misconfigured(f"JOBHOST_MODULES: {name} has no function register(host)")
        self._modules.add(name)
        module.register(self)


def _find_db(app: Flask, db: SQLAlchemy | None, settings: Settings) -> SQLAlchemy:
    """The app's Flask-SQLAlchemy. An app without one gets one on our database, for its transactions."""
    if "sqlalchemy" in app.extensions:
        found: SQLAlchemy = db or app.extensions["sqlalchemy"]
        return found
    if db or "SQLALCHEMY_DATABASE_URI" in app.config:
        raise Misconfigured("Call db.init_app(app) before setting up Jobhost.")
    url = app.config["SQLALCHEMY_DATABASE_URI"] = own_url(settings)
    is_sqlite = url.get_backend_name() == "sqlite"
    try:
        return SQLAlchemy(
            app, engine_options={"connect_args": {"timeout": 30}} if is_sqlite else {"pool_pre_ping": True}
        )
    except ImportError:
        raise Misconfigured(
            "JOBHOST_DATABASE_URL: use SQLite, or PostgreSQL with Jobhost's `postgres` extra."
        ) from None
