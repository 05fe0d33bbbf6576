"""Background work inside a Flask app's own gunicorn workers."""

from jobhost.cache import Mirror
from jobhost.extension import Jobhost
from jobhost.factory import create_app
from jobhost.host import Service
from jobhost.jobs import Interrupted, Run
from jobhost.mail import send_mail
from jobhost.problems import Invalid, Unavailable

__all__ = [
    "Interrupted",
    "Invalid",
    "Jobhost",
    "Mirror",
    "Run",
    "Service",
    "Unavailable",
    "create_app",
    "send_mail",
]
