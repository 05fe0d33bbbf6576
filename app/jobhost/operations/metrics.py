"""Prometheus metrics. They come from the database, so any worker answers for the whole installation."""

from collections.abc import Iterator, Mapping

from flask import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from jobhost.db import now, tallies
from jobhost.host import current_host
from jobhost.operations import readings


def as_response() -> Response:
    return Response(generate_latest(_Installation()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        host = current_host()
        with host.database.read() as connection:
            taken, totals = readings.take(connection), tallies.totals(connection)

        def counted(kind: str, *states: str) -> dict[str, int]:
            return {state: totals.get(f"{kind} {state}", 0) for state in states}

        mail = counted("mail", "succeeded", "failed", "cancelled")
        runs = counted("runs", "succeeded", "failed", "interrupted", "cancelled")
        yield _labelled(CounterMetricFamily, "mail_finished", "Messages that reached a final state.", "state", mail)
        yield _labelled(CounterMetricFamily, "runs_ended", "Runs that began and ended for good.", "state", runs)
        yield CounterMetricFamily("jobhost_errors", "Error events counted.", totals.get("errors reported", 0))

        waited = (now() - taken.mail_due_since).total_seconds() if taken.mail_due_since else 0
        for name, text, value in (
            ("processes", "Processes that run a host.", taken.processes),
            ("mail_queued", "Messages in the queue.", taken.mail_queued),
            ("mail_wait_seconds", "How long the oldest due message has been due.", waited),
            ("mail_paused", "Whether sending is paused.", taken.mail_paused),
            ("relay_down", "Whether mail waits for the relay.", taken.relay_down),
            ("runs_queued", "Runs in the queue, due or not.", taken.runs_queued),
            ("runs_running", "Runs that are going on.", taken.runs_running),
            ("jobs_overdue", "Jobs that have fallen behind.", taken.overdue_jobs),
            ("error_groups_open", "Error groups that are neither resolved nor muted.", taken.open_error_groups),
            ("alerts_failed", "Alerts of the last 7 days that could not be delivered.", taken.failed_alerts),
        ):
            yield GaugeMetricFamily(f"jobhost_{name}", text, value)

        failing = {name: name in taken.failing_services for name in (*host.services, *taken.failing_services)}
        up = {check.name: check.state == "up" for check in taken.checks if check.state != "unknown"}
        parked = {"redis": taken.parked_errors, "rabbitmq": taken.parked_messages}
        yield _labelled(GaugeMetricFamily, "service_failing", "Whether its last call raised.", "service", failing)
        yield _labelled(GaugeMetricFamily, "check_up", "Whether a check is up.", "check", up)
        yield _labelled(GaugeMetricFamily, "parked", "Messages that wait for a person.", "source", parked)


def _labelled(
    kind: type[CounterMetricFamily | GaugeMetricFamily], name: str, text: str, label: str, values: Mapping[str, float]
) -> Metric:
    family = kind(f"jobhost_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
