"""Background work inside a Flask app's own gunicorn workers."""

from jobhost.extension import Jobhost
from jobhost.factory import create_app
from jobhost.host import Service
from jobhost.jobs import Interrupted, Run
from jobhost.problems import Invalid

__all__ = [
    "Interrupted",
    "Invalid",
    "Jobhost",
    "Run",
    "Service",
    "create_app",
]
