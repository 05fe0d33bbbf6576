"""A user's app with two mirrors of one table, one with a source and one without, and a consumer."""

import os
import threading
from pathlib import Path

from flask import Flask, request

from jobhost import Jobhost


def handle_order(order):
    hangs = Path("hang").exists()
    with open("orders.txt", "a") as orders:
        orders.write(f"{order}\n")
    if hangs:
        threading.Event().wait()


def create_app():
    app = Flask(__name__)
    host = Jobhost(app)
    same = {"table": "shop.error_code", "key": "ErrorCode", "queue": os.environ["QUEUE"]}
    mirrors = {"loaded": host.mirror("loaded", source="shop", **same), "unloaded": host.mirror("unloaded", **same)}
    if "ORDERS" in os.environ:
        host.consume(os.environ["ORDERS"], handle_order)

    @app.post("/view")
    def view():
        return {name: {key: mirror.get(key) for key in request.json} for name, mirror in mirrors.items()}

    return app
