"""The shipped gunicorn settings. Jobhost needs none of them, so a config of your own works as well."""

import gc
import math

from jobhost import logs
from jobhost.settings import Settings

_settings = Settings.load({})

bind = "127.0.0.1:8000"
workers = 2
worker_class = "jobhost.gunicorn_worker.LingeringWorker"
threads = 16
graceful_timeout = math.ceil(_settings.stop_timeout) + 5
control_socket_disable = True  # Its path is the same for every gunicorn of a system user.


def on_starting(_master: object) -> None:
    logs.configure(_settings.log_format)


on_reload = on_starting


def post_worker_init(_worker: object) -> None:
    # The loaded app stays for good. Walking it would stop every thread for 50 ms at each full collection.
    gc.collect()
    gc.freeze()
