"""Opening a session: greeting, TLS and sign-in. Whatever goes wrong here is a fault of the relay."""

import asyncio
import socket
import ssl
from base64 import b64encode
from concurrent.futures import Future
from functools import cache

from jobhost.host.threads import spawn
from jobhost.mail.dispatch.session import Broken, Reply, Session, TimedOut
from jobhost.settings.mail import Relay

TIMEOUT = 20

_tls_context = cache(Relay.tls_context)


class RelayFault(Exception):
    """The relay takes no mail just now. The text tells an operator why, and holds no secret."""


async def connect(relay: Relay) -> Session:
    session = Session()
    try:
        link = await _open_socket(relay)
        await asyncio.get_running_loop().create_connection(lambda: session, sock=link)
        try:
            await _handshake(session, relay, relay.helo or _own_name(link))
        except BaseException:
            session.abort()
            raise
    except ssl.SSLCertVerificationError as error:
        raise RelayFault(
            f"The certificate of {relay} is not trusted: {error.verify_message}. "
            "If a private authority signed it, add ?ca_file=PATH to JOBHOST_SMTP_URL."
        ) from None
    except ssl.SSLError as error:
        advice = " If it expects STARTTLS, write smtp:// and not smtps://." if relay.tls == "implicit" else ""
        raise RelayFault(f"TLS with {relay} failed: {error.reason}.{advice}") from None
    except (OSError, UnicodeError, Broken) as error:
        raise RelayFault(f"Cannot connect to {relay}: {str(error).rstrip('.') or type(error).__name__}.") from None
    return session


async def _open_socket(relay: Relay) -> socket.socket:
    # On a daemon thread: asyncio's own look-up would let a slow resolver hold up the process's exit.
    opened: Future[socket.socket] = Future()
    opened.set_running_or_notify_cancel()

    def open_it() -> None:
        try:
            opened.set_result(socket.create_connection((relay.host, relay.port), TIMEOUT))
        except Exception as error:
            opened.set_exception(error)

    spawn("mail connect", open_it)
    link = await asyncio.wrap_future(opened)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return link


def _own_name(link: socket.socket) -> str:
    name, address = socket.gethostname(), link.getsockname()[0]
    return name if "." in name else f"[IPv6:{address}]" if ":" in address else f"[{address}]"


async def _handshake(session: Session, relay: Relay, own_name: str) -> None:
    if relay.tls == "implicit":
        await _start_tls(session, relay)
    try:
        _expect(await session.reply(TIMEOUT), f"{relay} turned the connection away")
    except TimedOut:
        advice = "" if session.tls else " If it expects TLS first, write smtps:// and not smtp://."
        raise RelayFault(f"{relay} timed out: it sent no greeting within {TIMEOUT} s.{advice}") from None
    await _hello(session, relay, own_name)
    if relay.tls in ("starttls", "if-offered") and "STARTTLS" in session.extensions:
        _expect(await session.command("STARTTLS", TIMEOUT), f"{relay} refused to start TLS")
        await _start_tls(session, relay)
        await _hello(session, relay, own_name)
    elif relay.tls == "starttls":
        raise RelayFault(
            f"{relay} does not offer STARTTLS, so nothing was sent. "
            "To send without TLS, add ?tls=none to JOBHOST_SMTP_URL."
        )
    if relay.user:
        await _sign_in(session, relay, relay.user)


async def _start_tls(session: Session, relay: Relay) -> None:
    if session.has_spoken and relay.tls != "implicit":  # It would later pass for something said under TLS.
        raise RelayFault(f"{relay} sent data before TLS began.")
    secured = await asyncio.get_running_loop().start_tls(
        session.transport, session, _tls_context(relay), server_hostname=relay.host, ssl_handshake_timeout=TIMEOUT
    )
    if secured is None:
        raise Broken("The relay closed the connection.")
    session.transport, session.tls = secured, secured.get_extra_info("ssl_object").version()


async def _hello(session: Session, relay: Relay, own_name: str) -> None:
    reply = await session.command(f"EHLO {own_name}", TIMEOUT)
    offers = [line[4:].upper().replace("=", " ").partition(" ") for line in reply.text.split("\n")[1:]]
    session.extensions = {name: value for name, _, value in reversed(offers)} if reply.ok else {}
    if reply.code >= 500:
        reply = await session.command(f"HELO {own_name}", TIMEOUT)
    _expect(reply, f"{relay} refused our greeting")


async def _sign_in(session: Session, relay: Relay, user: str) -> None:
    methods = session.extensions.get("AUTH", "").split()
    if "PLAIN" in methods:
        method, answers = "PLAIN", [f"\0{user}\0{relay.password}"]
    elif "LOGIN" in methods:
        method, answers = "LOGIN", [user, relay.password]
    else:
        raise RelayFault(f"{relay} offers no sign-in by password (AUTH: {' '.join(methods) or 'none'}).")
    encoded = [b64encode(answer.encode()).decode() for answer in answers]
    reply = await session.command(f"AUTH {method}", TIMEOUT)
    for answer in encoded:
        if reply.code == 334:
            reply = await session.command(answer, TIMEOUT)
    if not reply.ok:
        words = reply.text
        for secret in filter(None, (encoded[-1], relay.password)):  # Some relays quote what they did not like.
            words = words.replace(secret, "***")
        raise RelayFault(f"{relay} refused the sign-in: {words}")


def _expect(reply: Reply, otherwise: str) -> None:
    if not reply.ok:
        raise RelayFault(f"{otherwise}: {reply.text}")
