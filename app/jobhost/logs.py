"""The stand-alone app's log, as text or as one JSON object to a line. Inside a user's app, logging is theirs."""

import json
import logging
from datetime import UTC, datetime


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure(log_format: str) -> None:
    """Make our lines and gunicorn's look alike."""
    like_gunicorn = logging.Formatter("[%(asctime)s] [%(process)d] [%(levelname)s] %(message)s", "%Y-%m-%d %H:%M:%S %z")
    ours = logging.StreamHandler()
    ours.setFormatter(like_gunicorn)
    logging.basicConfig(handlers=[ours])
    logging.getLogger("jobhost").setLevel(logging.INFO)
    if log_format == "json":
        for handler in (ours, *logging.getLogger("gunicorn.error").handlers):
            handler.setFormatter(JsonFormatter())
