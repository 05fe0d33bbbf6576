from flask import Response

from jobhost.web import Api

api = Api("Operations")


@api.route("GET", "/metrics", scope="metrics", returns="text/plain")
def metrics() -> Response:
    """Read the installation's metrics, in Prometheus's text format."""
    from jobhost.operations.metrics import as_response  # Only those who scrape need prometheus_client.

    return as_response()
