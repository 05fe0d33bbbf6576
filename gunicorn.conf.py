from jobhost.gunicorn_config import *  # noqa: F403
