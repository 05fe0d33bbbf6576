import subprocess

import redis

from tests.support.basics import free_port, require, until


class Redis:
    """A throwaway Redis server. With `durable`, its data outlives `stop()` and `start()`."""

    def __init__(self, folder, *, durable=True):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(host="127.0.0.1", port=self.port, retry=None)
        self._command = [require("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        self._command += ["--dir", str(folder), "--save", "", "--appendonly", "yes" if durable else "no"]
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        until(self._ready, what="Redis")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _ready(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
