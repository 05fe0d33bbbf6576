"""Clients that keep working through the faults, and remember what they were promised."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import redis
import requests

from tests.drill.stage import TOKEN

KINDS_OF_ERROR = ("KeyError", "TimeoutError", "ValueError")


class Load:
    def __init__(self, stage, seed):
        self._stage, self._seed = stage, seed
        self._ending = threading.Event()
        self.mail = {}
        """The address of each message that got a 202, by its id."""
        self.runs = set()
        self.errors = Counter()
        """By "certain" and "in doubt": a report whose answer was lost may or may not have been counted."""
        self.statuses = Counter()

    @contextmanager
    def running(self):
        clients = [(self._mail, 0.03), (self._mail, 0.03), (self._run, 0.1), (self._error, 0.1), (self._entry, 0.02)]
        with ThreadPoolExecutor(len(clients)) as pool:
            futures = [pool.submit(self._repeat, name, *client) for name, client in enumerate(clients)]
            try:
                yield self
            finally:
                self._ending.set()
        for each in futures:
            each.result()

    def _repeat(self, name, step, pause):
        chance = random.Random(f"{self._seed} {name}")
        for number in itertools.count():
            step(f"{name}-{number}", chance)
            if self._ending.wait(pause):
                return

    def _post(self, chance, path, body, headers=None):
        """The reply's JSON if it is a 202, from either machine."""
        with suppress(requests.RequestException), self._stage.api(chance.randrange(2)) as api:
            reply = api.post(path, json=body, headers=headers, timeout=3)
            self.statuses[reply.status_code] += 1
            if reply.status_code == 202:
                return reply.json()
        return None

    def _mail(self, name, chance):
        address = f"{'nobody' if chance.random() < 0.02 else 'customer'}-{name}@example.com"
        body = {"to": address, "subject": name, "text": "x" * chance.randrange(1, 20_000)}
        for _ in range(600):  # As a careful client does: the same key again, until it hears 202.
            if reply := self._post(chance, "/messages", body, {"Idempotency-Key": name}):
                self.mail[reply["id"]] = address
                return
            time.sleep(0.1)
        raise AssertionError(f"The mail to {address} was never accepted.")

    def _run(self, _name, chance):
        if reply := self._post(chance, "/jobs/errand/runs", {"args": {"fails": chance.random() < 0.02}}):
            self.runs.add(reply["id"])

    def _error(self, name, chance):
        body = {"type": chance.choice(KINDS_OF_ERROR), "message": "Over HTTP", "detail": name}
        reply = self._post(chance, "/errors", body, {"Authorization": f"Bearer {TOKEN}"})
        self.errors["in doubt" if reply is None else "certain"] += 1

    def _entry(self, name, chance):
        """Pushes the same id until Redis confirms it, so each must be counted exactly once."""
        body = json.dumps({"token": TOKEN, "type": chance.choice(KINDS_OF_ERROR), "message": "Through Redis"})
        for _ in range(600):
            with suppress(redis.ConnectionError):
                self._stage.redis.client.pipeline().set(name, body).lpush("ErrorEntityQueue", name).execute()
                self.errors["through Redis"] += 1
                return
            time.sleep(0.1)
        raise AssertionError("Redis never came back.")
