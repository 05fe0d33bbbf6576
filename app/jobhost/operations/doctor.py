"""`jobhost doctor`: try everything that the installation depends on. It sends no mail and no alert."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click
import sqlalchemy as sa

from jobhost.datajobs import databases, transfer
from jobhost.host import Host, current_host
from jobhost.host.liveness import Liveness
from jobhost.host.models import leases, processes
from jobhost.mail import diagnosis
from jobhost.problems import Problem, Unavailable
from jobhost.settings import Settings
from jobhost.settings.connections import Connection, all_connections
from jobhost.settings.general import PREFIX

Examination = Callable[[], str]
"""Returns what it found, or raises a `Problem`."""

COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


class Advice(Problem):
    """Not a fault, but probably not what was meant."""


@click.command()
def doctor() -> None:
    """Check the settings, the schema, the relay and the connections. Exit with 1 if any fails."""
    host = current_host()
    examinations = dict(_examinations(host))
    width, failed = max(map(len, examinations)), False
    with ThreadPoolExecutor(16) as pool:  # Each server that is down takes its whole time-out.
        results = pool.map(partial(_examine, host), examinations.values())
        for subject, (verdict, text) in zip(examinations, results, strict=True):
            click.echo(f"{click.style(f'{verdict:4}', fg=COLOURS[verdict])}  {subject:{width}}  {text}")
            failed |= verdict == "FAIL"
    if failed:
        raise SystemExit(1)


def _examine(host: Host, examination: Examination) -> tuple[str, str]:
    try:
        with host.app.app_context():
            return "ok", examination()
    except Problem as problem:
        return "warn" if isinstance(problem, Advice) else "FAIL", str(problem)


def _examinations(host: Host) -> Iterator[tuple[str, Examination]]:
    settings = host.settings
    yield "Settings", partial(_settings, host)
    yield "Database", partial(_database, host)
    yield "Host", partial(_processes, host)
    yield "Relay", partial(_relay, settings)
    yield "Alerts", partial(_alerts, settings)
    if settings.imap_url:
        yield "Bounce mailbox", partial(diagnosis.check_mailbox, settings)
    if settings.redis_url:
        yield "Redis", partial(_redis, settings.redis_url.get_secret_value())
    if settings.amqp_url:
        yield "RabbitMQ", partial(_rabbitmq, settings.amqp_url.get_secret_value())
    for name, connection in sorted(all_connections(host.app.config).items()):
        yield f"Connection {name}", partial(_connection, connection)


def _settings(host: Host) -> str:
    host.check_declarations()
    if unknown := Settings.unknown_names(host.app.config):
        raise Advice(f"Not settings, and ignored: {', '.join(unknown)}.")
    if host.database.url.get_backend_name() != "sqlite" and not host.settings.secret_key:
        raise Advice(f"{PREFIX}SECRET_KEY is not set. Several machines must share one.")
    return "Valid."


def _database(host: Host) -> str:
    host.check_schema()
    with host.database.write() as connection:
        connection.execute(processes.delete().where(sa.false()))  # A read-only database refuses even this.
    return f"{host.database.backend.label}, with an up-to-date schema."


def _processes(host: Host) -> str:
    try:
        host.check_schema()
    except Problem:
        raise Advice("Unknown until the database is in order.") from None
    with host.database.read() as connection:
        machines = [process.hostname for process in Liveness.of(host.database).living(connection)]
        failing = set(connection.scalars(sa.select(leases.c.service).where(leases.c.failing)))
    if not machines:
        raise Advice("No process is running, so nothing is sent or run.")
    if failing:
        raise Unavailable(f"Failing: {', '.join(sorted(failing))}. The Host page says why.")
    return f"Processes: {len(machines)}, on {', '.join(sorted(set(machines)))}."


def _relay(settings: Settings) -> str:
    if not settings.smtp_url and not settings.trial:
        raise Advice(f"{PREFIX}SMTP_URL is not set, so mail waits in the queue.")
    return diagnosis.check_relay(settings)


def _alerts(settings: Settings) -> str:
    if not settings.alert_to:
        raise Advice(f"{PREFIX}ALERT_TO is not set, so alerts that name no project reach nobody.")
    return f"Those that name no project go to {', '.join(settings.alert_to)}."


def _redis(url: str) -> str:
    from jobhost.redis_client import open_redis, redis_errors_as_unavailable

    with redis_errors_as_unavailable(), open_redis(url) as client:
        client.ping()
    return "It answers."


def _rabbitmq(url: str) -> str:
    from jobhost.cache.consuming.feed import check_broker

    check_broker(url)
    return "It accepts the login."


def _connection(connection: Connection) -> str:
    if connection.kind == "other":
        from jobhost.alerts.channel import check_channel

        return f"A channel of {check_channel(connection)}. Nothing was sent to it."
    (databases if connection.kind == "database" else transfer).check(connection)
    return f"{connection.address} answers."
