import io
import logging
import threading
from datetime import datetime
from zoneinfo import ZoneInfo


class LoneRun:
    """A run without a scheduler. It is for Monday 2025-03-10."""

    def __init__(self):
        self.scheduled_for = datetime(2025, 3, 10, 21, 5, tzinfo=ZoneInfo("Asia/Taipei"))
        self.stopping, self.output = threading.Event(), io.StringIO()
        self.log = logging.Logger("run")
        self.log.addHandler(logging.StreamHandler(self.output))
        self.memo, self.facts, self.reports = {}, {}, []

    def remember(self, **values):
        self.memo |= values

    def record(self, label, value):
        self.facts[label] = value

    def progress(self, done, total=None):
        self.reports.append((done, total))
