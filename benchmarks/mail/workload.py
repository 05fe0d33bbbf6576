"""The one mail workload that Jobhost and every peer are measured on: about 8 KB on the wire."""

CONNECTIONS = 8
SENDER = "Shop <shop@example.com>"
TEXT = "Your order has shipped. 您的订单已发货。 Gracias por su compra.\n" * 28
HTML = "<html><body>" + "<p>Your order has <b>shipped</b>. 您的订单已发货。 Gracias.</p>\n" * 55 + "</body></html>"


def message(n: int) -> dict:
    return {
        "to": [f"user{n}@example.com"],
        "subject": f"Order {n} 已发货",
        "text": f"#{n}\n{TEXT}",
        "html": f"<!--{n}-->{HTML}",
    }
