"""Error texts from memory, kept current by Canal, and a consumer of the app's own messages.

Set JOBHOST_AMQP_URL, JOBHOST_REDIS_URL and JOBHOST_CONNECTION_SHOP as docs/cache.md says. Then:

    JOBHOST_MODULES=examples.error_codes jobhost serve
"""

from typing import Any

from jobhost import Jobhost


def register(host: Jobhost) -> None:
    texts = host.mirror(
        "error_codes",
        table="shop.error_code",
        key="ErrorCode",
        queue="canal-queues",
        source="shop",
        transform=lambda row: row["Msg"],
    )

    @host.app.get("/explain/<code>")
    def explain(code: str) -> dict[str, str]:
        return {"code": code, "text": texts.get(code, "Unknown error")}

    def note_failed_payment(payment: dict[str, Any]) -> None:
        host.app.logger.warning("Order %s was not paid: %s", payment["order"], texts.get(payment["code"]))

    host.consume("failed-payments", note_failed_payment)
