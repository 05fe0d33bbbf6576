import ssl
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Annotated, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import Field, PlainValidator
from pydantic_settings import NoDecode

from jobhost.settings.general import CommaSeparated, GeneralSettings, Rate


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Relay:
    """The SMTP server that takes our mail."""

    host: str
    port: int
    tls: Literal["implicit", "starttls", "if-offered", "none"]
    user: str | None = None
    password: str = field(default="", repr=False)
    ca_file: str | None = None
    helo: str | None = None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def tls_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca_file)

    @classmethod
    def parse(cls, text: str) -> "Relay":
        # No message quotes the URL: where a password is badly escaped, any part may hold a piece of it.
        try:
            url = urlsplit(text.strip())
            host, port = url.hostname, url.port
        except ValueError:
            host = None
        if not host or url.scheme not in ("smtp", "smtps") or url.path.strip("/") or url.fragment:
            raise ValueError("write smtp://user:password@host:587 or smtps://…, and percent-encode / ? # in a password")
        options = dict(parse_qsl(url.query, keep_blank_values=True))
        if options.keys() - {"tls", "ca_file", "helo"}:
            raise ValueError("the options after ? are tls, ca_file and helo")
        if not all("!" <= character <= "~" for character in options.get("helo", "")):
            raise ValueError("helo must be a host name")
        relay = cls(
            host=host,
            port=port or (465 if url.scheme == "smtps" else 25 if is_loopback(host) else 587),
            tls=_choose_tls(url.scheme, host, options.get("tls")),
            user=unquote(url.username) if url.username else None,
            password=unquote(url.password or ""),
            ca_file=options.get("ca_file"),
            helo=options.get("helo"),
        )
        if relay.ca_file:
            try:
                relay.tls_context()
            except OSError as error:
                raise ValueError(f"ca_file is not a readable file of PEM certificates: {error.strerror}") from None
        return relay


def _choose_tls(scheme: str, host: str, option: str | None) -> Literal["implicit", "starttls", "if-offered", "none"]:
    match scheme, option:
        case "smtps", None:
            return "implicit"
        case "smtp", None:
            return "if-offered" if is_loopback(host) else "starttls"
        case "smtp", "starttls":
            return "starttls"
        case "smtp", "none":
            return "none"
    raise ValueError("the option tls is `starttls` or `none`, and goes with smtp:// only")


class MailSettings(GeneralSettings):
    smtp_url: Annotated[Relay | None, NoDecode, PlainValidator(lambda url: Relay.parse(url) if url else None)] = None
    mail_from: str | None = None
    mail_connections: int = Field(default=3, ge=1, le=64)
    mail_rate: Annotated[Rate | None, PlainValidator(lambda text: Rate(text) if text else None)] = None
    mail_retry_delays: CommaSeparated[Annotated[float, Field(ge=0, le=30 * 86400)]] = [60, 600, 3600, 21600]
