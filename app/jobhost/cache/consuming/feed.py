"""One connection to one queue. It has a thread of its own, so that heartbeats go on under a slow handler."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pika
from pika.exceptions import AMQPError, ChannelClosedByBroker

from jobhost.host.threads import spawn
from jobhost.problems import Misconfigured, Unavailable

HEARTBEAT = 15  # A vanished machine keeps its exclusive hold on the queue for about twice this long.
THREAD = "feed"
TIME_TO_CLOSE = 2


class FeedLost(Unavailable):
    """The messages in hand are no longer ours. RabbitMQ delivers them again on the next connection."""


def read_url(url: str) -> pika.URLParameters:
    try:
        if not url.startswith(("amqp://", "amqps://")):
            raise ValueError
        parameters = pika.URLParameters(url)
    except (ValueError, TypeError, SyntaxError, OSError):  # pika's words may quote the password.
        raise Misconfigured("JOBHOST_AMQP_URL: write it as amqp://user:password@host:5672/vhost") from None
    if parameters.heartbeat is None:
        parameters.heartbeat = HEARTBEAT
    return parameters


class Feed:
    def __init__(self, parameters: pika.URLParameters, queue: str, prefetch: int) -> None:
        self._queue = queue
        self._deliveries: deque[tuple[int, bytes]] = deque()
        self._news = threading.Event()
        self._settled = threading.Event()
        self._lost: str | None = None
        self._closing = threading.Event()
        self._channel: Any = None
        self._ended = spawn(f"{THREAD} {queue}", partial(self._run, parameters, prefetch))

    def peek(self, most: int, patience: float) -> list[bytes]:
        """The oldest messages that are not yet acknowledged. Without any, wait up to `patience` for some."""
        self._settled.wait()
        if not self._deliveries and not self._lost:
            self._news.wait(patience)
        self._news.clear()
        if self._lost:
            raise FeedLost(self._lost)
        return [self._deliveries[position][1] for position in range(min(most, len(self._deliveries)))]

    def acknowledge(self, count: int) -> None:
        tags = [self._deliveries.popleft()[0] for _ in range(count)]
        self._ask(partial(self._channel.basic_ack, tags[-1], multiple=True))

    def interrupt(self) -> None:
        """End the wait in `peek`."""
        self._news.set()

    def abandon_connecting(self) -> None:
        self._settled.set()

    def close(self) -> None:
        if self._channel:
            self._ask(self._closing.set)  # In line behind the last acknowledgement.
            self._ended.wait(TIME_TO_CLOSE)
        self._closing.set()

    def _ask(self, action: Callable[[], object]) -> None:
        with suppress(AMQPError, OSError):  # The connection has ended, as the next `peek` will say.
            self._channel.connection.add_callback_threadsafe(action)

    def _run(self, parameters: pika.URLParameters, prefetch: int) -> None:
        reason = f"RabbitMQ has stopped delivering from {self._queue}."
        try:
            with pika.BlockingConnection(parameters) as connection:
                channel = connection.channel()
                channel.queue_declare(self._queue, passive=True)  # Its owner chooses its arguments.
                channel.basic_qos(prefetch_count=prefetch)
                channel.basic_consume(self._queue, self._receive, exclusive=True)
                self._channel = channel
                self._settled.set()
                while channel.is_open and channel.consumer_tags and not self._closing.is_set():
                    connection.process_data_events(time_limit=1)
                    if self._deliveries:
                        self._news.set()
        except ChannelClosedByBroker as error:
            reason = f"RabbitMQ refuses the queue {self._queue}: {error.reply_text}"
        except Exception as error:
            reason = f"RabbitMQ is unavailable: {_cause(error)}"
        finally:
            self._lost = reason
            self._settled.set()
            self._news.set()

    def _receive(self, _channel: object, method: Any, _properties: object, body: bytes) -> None:
        self._deliveries.append((method.delivery_tag, body))


def _cause(error: BaseException) -> str:
    """pika wraps a failure to connect several times over."""
    inner = getattr(error, "exception", None) or next(iter(getattr(error, "exceptions", error.args)), None)
    return _cause(inner) if isinstance(inner, BaseException) else str(error) or type(error).__name__


def _from_another_thread(record: logging.LogRecord) -> bool:
    return not (record.threadName or "").startswith(f"jobhost {THREAD} ")


# pika logs several tracebacks for each try to connect, where we log one line. The app's own use of it is untouched.
for _name in [name for name in logging.root.manager.loggerDict if name.startswith("pika.")]:
    logging.getLogger(_name).addFilter(_from_another_thread)
