"""A loopback SMTP relay that keeps what it accepts, can add round-trip time, and can misbehave.

Replies are delayed by `rtt`, so pipelined commands share one round trip, as on a real link.
`script(session, verb, argument)` may return a reply in place of the normal one, or one of the
constants below. The verb for the end of a mail's content is ".", with its recipients as the argument.
"""

import asyncio
import threading
import time
from dataclasses import dataclass
from email import message_from_bytes, policy

DROP = "drop"
KEEP_AND_DROP = "keep the mail and drop"
KEEP_AND_HANG = "keep the mail and say no more"
EXTENSIONS = ("PIPELINING", "8BITMIME", "SMTPUTF8", "SIZE 52428800")


@dataclass
class Mail:
    at: float
    sender: str
    recipients: list[str]
    wire: bytes

    @property
    def raw(self):
        return (b"\r\n" + self.wire).replace(b"\r\n..", b"\r\n.")[2:]

    @property
    def parsed(self):
        return message_from_bytes(self.raw, policy=policy.default)


class Session(asyncio.Protocol):
    def __init__(self, relay):
        self.relay = relay
        self.buffer = b""
        self.in_data = self.hanging = False
        self.sender = self.line = ""
        self.recipients = []
        self.accepted = 0

    def connection_made(self, transport):
        self.transport = transport
        self.relay.sessions.add(self)
        self.relay.most_open = max(self.relay.most_open, len(self.relay.sessions))
        greeting = self.relay.script(self, "CONNECT", "") or "220 relay.test ESMTP"
        self.later(2 * self.relay.rtt, transport.write, f"{greeting}\r\n".encode())

    def connection_lost(self, error):
        self.relay.sessions.discard(self)

    def later(self, delay, action, *arguments):
        if delay:
            self.relay.loop.call_later(delay, lambda: self.transport.is_closing() or action(*arguments))
        else:
            action(*arguments)

    def data_received(self, data):
        self.buffer += data
        replies, closing = [], False
        while not closing and not self.hanging:
            head, found, rest = self.buffer.partition(b"\r\n.\r\n" if self.in_data else b"\r\n")
            if not found:
                break
            self.buffer = rest
            reply = self.finish(head) if self.in_data else self.command(head.decode("utf-8", "replace"))
            self.hanging = reply == KEEP_AND_HANG
            closing = reply in (DROP, KEEP_AND_DROP) or reply[:3] in ("221", "421")
            if reply[0].isdigit():
                replies.append(reply + "\r\n")
        self.relay.longest_burst = max(self.relay.longest_burst, len(replies))
        if replies:
            self.later(self.relay.rtt, self.transport.write, "".join(replies).encode())
        if closing:
            self.later(self.relay.rtt and self.relay.rtt + 0.001, self.transport.close)

    def finish(self, body):
        self.in_data = False
        reply = self.relay.script(self, ".", ",".join(self.recipients))
        if reply in (None, KEEP_AND_DROP, KEEP_AND_HANG) or reply[0] == "2":
            self.accepted += 1
            self.relay.mails.append(Mail(time.time(), self.sender, self.recipients, body + b"\r\n"))
        self.recipients = []
        return reply or f"250 2.0.0 Ok: queued as Q{len(self.relay.mails):06d}"

    def command(self, line):
        self.line, verb = line, line[:4].upper()
        argument = line.partition("<")[2].rpartition(">")[0]
        if scripted := self.relay.script(self, verb, argument):
            return scripted
        if verb == "EHLO":
            return "".join(f"250-{each}\r\n" for each in ("relay.test", *self.relay.extensions)) + "250 HELP"
        if verb == "MAIL":
            self.sender, self.recipients = argument, []
        elif verb == "RCPT":
            self.recipients.append(argument)
        elif verb == "RSET":
            self.recipients = []
        elif verb == "DATA":
            self.in_data = bool(self.recipients)
            return "354 go on" if self.in_data else "554 5.5.1 no valid recipients"
        elif verb == "QUIT":
            return "221 bye"
        return "250 2.0.0 Ok"


class Relay:
    def __init__(self, rtt=0.0, script=lambda *_: None, extensions=EXTENSIONS, port=0):
        self.rtt, self.script, self.extensions = rtt, script, extensions
        self.mails, self.sessions = [], set()
        self.most_open = self.longest_burst = 0
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        serving = self.loop.create_server(lambda: Session(self), "127.0.0.1", port, backlog=512)
        self._server = asyncio.run_coroutine_threadsafe(serving, self.loop).result()
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"smtp://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.loop.call_soon_threadsafe(self._server.close)
        self.hang_up()
        self.loop.call_soon_threadsafe(self.loop.call_soon, self.loop.stop)

    def hang_up(self, words=b""):
        def close_all():
            for session in list(self.sessions):
                session.transport.write(words)
                session.transport.close()

        self.loop.call_soon_threadsafe(close_all)

    def delivered(self):
        """Each recipient of each mail, in order."""
        return [address for mail in list(self.mails) for address in mail.recipients]

    def rate(self):
        """Mails a second, from the first accepted to the last."""
        return (len(self.mails) - 1) / (self.mails[-1].at - self.mails[0].at)
