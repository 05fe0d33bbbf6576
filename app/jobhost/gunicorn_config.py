"""The shipped gunicorn settings. Jobhost needs no hooks, so a config of your own works as well."""

import math

from jobhost.settings import Settings

bind = "127.0.0.1:8000"
workers = 2
worker_class = "gthread"
threads = 16
graceful_timeout = math.ceil(Settings.load({}).stop_timeout) + 5
control_socket_disable = True  # Its path is the same for every gunicorn of a system user.

__all__ = ["bind", "control_socket_disable", "graceful_timeout", "threads", "worker_class", "workers"]
