"""Error texts from memory, kept current by Canal, and a consumer of the app's own messages.

Set JOBHOST_AMQP_URL, JOBHOST_REDIS_URL and JOBHOST_CONNECTION_SHOP as docs/cache.md says. Then:

    flask --app examples.error_codes jobhost db upgrade
    gunicorn --workers 2 examples.error_codes:app
"""

from typing import Any

from flask import Flask

from jobhost import Jobhost

app = Flask(__name__)
host = Jobhost(app)

texts = host.mirror(
    "error_codes",
    table="shop.error_code",
    key="ErrorCode",
    queue="canal-queues",
    source="shop",
    transform=lambda row: row["Msg"],
)


def explain(code: str) -> str:
    return str(texts.get(code, "Unknown error"))


@app.get("/errors/<code>")
def show_error(code: str) -> dict[str, str]:
    return {"code": code, "text": explain(code)}


def note_failed_payment(payment: dict[str, Any]) -> None:
    app.logger.warning("Order %s was not paid: %s", payment["order"], explain(payment["code"]))


host.consume("failed-payments", note_failed_payment)
