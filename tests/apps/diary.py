"""A user's module with services that write down each call. Marker files make them misbehave."""

import os
import threading
from pathlib import Path

from jobhost import Service


class Diarist(Service):
    interval = 0.05

    def note(self, call):
        with open(f"{self.name}.txt", "a") as diary:
            diary.write(f"{os.getpid()} {call}\n")

    def start(self):
        self.note("start")

    def work(self):
        self.note("work")
        if Path("fail").exists():
            raise RuntimeError("the feed is <b>broken</b>")
        if Path("hang").exists():
            self.note("hang")
            threading.Event().wait()

    def stop(self):
        self.note("stop")


class Everywhere(Diarist):
    every_process = True


def register(host):
    host.service(Diarist())
    host.service(Everywhere())


def calls(folder, name="Diarist"):
    """(pid, call), in order, with repeats folded."""
    path = folder / f"{name}.txt"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    entries = [(int(pid), call) for pid, call in map(str.split, lines)]
    return [entry for entry, before in zip(entries, [None, *entries], strict=False) if entry != before]
