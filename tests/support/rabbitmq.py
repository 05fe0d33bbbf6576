import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pika

from tests.support.basics import accepts_connections, free_port, require, until

PASSWORD = "rabbit-secret"
PERSISTENT = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)

# Erlang's schedulers would otherwise spin while idle, on cores that the tests need.
_ERLANG = "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"


class RabbitMq:
    """A throwaway RabbitMQ node with an epmd of its own, all on loopback. It takes seconds to start."""

    def __init__(self):
        # Not Debian's wrapper in /usr/sbin, which changes user and folders.
        path = os.pathsep.join(["/usr/lib/rabbitmq/bin", os.environ["PATH"]])
        self._program = require("rabbitmq-server", "rabbitmq-server", path)
        self._folder = folder = Path(tempfile.mkdtemp(prefix="jobhost-rabbitmq-"))
        self.port, epmd_port = free_port(), free_port()
        self.url = f"amqp://tests:{PASSWORD}@127.0.0.1:{self.port}/%2F"
        settings = {"listeners.tcp.1": f"127.0.0.1:{self.port}", "default_user": "tests", "default_pass": PASSWORD}
        (folder / "rabbitmq.conf").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(epmd_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "tests@localhost",
            "RABBITMQ_CONF_ENV_FILE": str(folder / "env.conf"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": _ERLANG,
        }
        epmd = [require("epmd", "erlang-base"), "-port", str(epmd_port)]
        self._epmd = subprocess.Popen(epmd, env=self._env, stderr=subprocess.DEVNULL)
        self._process = None
        try:
            until(lambda: accepts_connections(epmd_port), what="epmd")
            self.start()
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._epmd.kill()
        self._epmd.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def start(self):
        log = self._folder / "output.log"
        env = {**self._env, "RABBITMQ_DIST_PORT": str(free_port())}
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [self._program], cwd=self._folder, env=env, stdout=output, stderr=output, start_new_session=True
            )

        def ready():
            assert self._process.poll() is None, log.read_text()
            return accepts_connections(self.port)

        until(ready, 150, "RabbitMQ")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    @contextmanager
    def channel(self):
        with pika.Connection(pika.URLParameters(self.url)) as connection:
            yield connection.channel()

    def new_queue(self, name=None):
        """A queue as Canal declares it."""
        with self.channel() as channel:
            return channel.queue_declare(name or f"test-{secrets.token_hex(6)}", durable=True).method.queue

    def publish(self, queue, *messages):
        """Each message goes as JSON unless it is bytes. They are in the queue when this returns."""
        with self.channel() as channel:
            for message in messages:
                body = message if isinstance(message, bytes) else json.dumps(message).encode()
                channel.basic_publish("", queue, body, PERSISTENT)
            channel.queue_declare(queue, passive=True, timeout=60)  # Answered after all that was sent before.

    def counts(self, queue):
        """The messages that are ready for delivery, and the consumers."""
        with self.channel() as channel:
            found = channel.queue_declare(queue, passive=True).method
            return found.message_count, found.consumer_count
