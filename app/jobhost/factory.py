"""The stand-alone app: a small Flask app that uses the extension."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from flask import Flask

from jobhost.extension import Jobhost
from jobhost.host import current_host
from jobhost.problems import Unavailable
from jobhost.web.failures import as_page, describe_and_reply


class _StandAlone(Jobhost):
    command = "jobhost"


def create_app(config: Mapping[str, Any] | None = None, *, check_schema: bool = True) -> Flask:
    logging.basicConfig(
        format="[%(asctime)s] [%(process)d] [%(levelname)s] %(message)s", datefmt="%Y-%m-%d %H:%M:%S %z"
    )
    logging.getLogger("jobhost").setLevel(logging.INFO)
    app = Flask(__name__, static_folder=None, template_folder=None)
    app.config.update(config or {})
    app.register_error_handler(404, lambda error: describe_and_reply(as_page, error))
    _StandAlone(app, url_prefix="")
    if check_schema:
        # A worker that fails to boot takes all of gunicorn down with it, so an outage is no reason to refuse.
        with app.app_context(), suppress(Unavailable):
            current_host().check_schema()
    return app
