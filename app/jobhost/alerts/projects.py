"""A project: who owns a site or an app, and the token that it reports with."""

import secrets
from typing import Annotated, Any

import sqlalchemy as sa
from flask import current_app
from pydantic import AfterValidator, BeforeValidator, Field

from jobhost.alerts.models import projects
from jobhost.alerts.owners import check_channels, read_owners
from jobhost.db import Prepared, insert_new, storable
from jobhost.fields import Input
from jobhost.problems import Invalid, NotFound
from jobhost.settings.general import Rate
from jobhost.web.tokens import digest

_secret = sa.bindparam("secret", type_=sa.Text)
_by_secret = Prepared(
    sa.select(projects.c.id, projects.c.name).where((projects.c.token == _secret) | (projects.c.dsn_key == _secret))
)
_by_name = Prepared(projects.select().where(projects.c.name == sa.bindparam("name")))


class ProjectInput(Input):
    notify: Annotated[
        list[str],
        BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
        AfterValidator(lambda entries: check_channels(read_owners(entries), current_app.config)),
    ] = Field(default=[], description="Mail addresses and connection names. If empty, the setting ALERT_TO.")
    token: str | None = Field(
        default=None, pattern=r"^[!-~]{1,200}$", description="By default it stays as it is, or is generated."
    )
    rate: Annotated[str, AfterValidator(lambda text: str(Rate(text)))] | None = Field(
        default=None, description="The errors that it may report, such as `1000/minute`. By default ERROR_RATE."
    )


def new_token() -> str:
    return secrets.token_hex(16)


def save(connection: sa.Connection, name: str, given: ProjectInput) -> Any:
    project = ensure(connection, name)
    connection.execute(
        projects.update().where(projects.c.id == project.id).values(notify=given.notify, rate=given.rate)
    )
    if given.token:
        set_token(connection, project.id, given.token)
    return find(connection, name)


def ensure(connection: sa.Connection, name: str) -> Any:
    if not lookup(connection, name):  # On PostgreSQL, even an INSERT that is skipped uses up an id.
        connection.execute(insert_new(connection, projects), {"name": name, "notify": [], **_credentials(new_token())})
    return find(connection, name)


def set_token(connection: sa.Connection, project_id: int, token: str) -> None:
    if (holder := by_secret(connection, token)) and holder.id != project_id:
        raise Invalid({"token": f"the project {holder.name} has this token"})
    connection.execute(projects.update().where(projects.c.id == project_id).values(_credentials(token)))


def delete(connection: sa.Connection, name: str) -> None:
    connection.execute(projects.delete().where(projects.c.id == find(connection, name).id))


def lookup(connection: sa.Connection, name: str) -> Any:
    return next(iter(_by_name.run(connection, name=storable(name))), None)


def find(connection: sa.Connection, name: str) -> Any:
    if project := lookup(connection, name):
        return project
    raise NotFound("There is no such project.")


def by_secret(connection: sa.Connection, secret: str) -> Any:
    """The `id` and `name` of the project with this token or DSN key, or None."""
    return next(iter(_by_secret.run(connection, secret=storable(secret))), None)


def names(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(projects.c.name).order_by(projects.c.name)))


def _credentials(token: str) -> dict[str, str]:
    # Sentry's SDKs take only letters and digits as a key, and a token that was brought along may hold others.
    return {"token": token, "dsn_key": digest(token)[:32]}
