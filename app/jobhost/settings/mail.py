import ssl
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import AfterValidator, Field, PlainValidator, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import NoDecode

from jobhost.problems import Invalid
from jobhost.settings.general import CommaSeparated, Days, GeneralSettings, Rate

Tls = Literal["implicit", "starttls", "if-offered", "none"]

_NOTIFY = {"failure": "FAILURE,DELAY", "all": "SUCCESS,FAILURE,DELAY", "none": None}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class OAuthClient:
    """Where access tokens come from. Without a refresh token, the client signs in as itself."""

    token_url: str
    client_id: str
    client_secret: str | None = field(repr=False)
    refresh_token: str | None = field(repr=False)
    scope: str | None
    home: Path


@dataclass(frozen=True)
class MailServer:
    scheme: ClassVar[str]
    setting: ClassVar[str]
    example: ClassVar[str]
    ports: ClassVar[dict[str, int]]
    own_options: ClassVar[tuple[str, ...]]

    host: str
    port: int
    tls: Tls
    user: str | None = None
    password: str = field(default="", repr=False)
    ca_file: str | None = None
    wants_oauth: bool = False
    oauth: OAuthClient | None = None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def tls_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca_file)

    def distrust(self, error: ssl.SSLCertVerificationError) -> str:
        return (
            f"The certificate of {self} is not trusted: {error.verify_message}. "
            f"If a private authority signed it, add ?ca_file=PATH to {self.setting}."
        )

    def tls_failure(self, error: ssl.SSLError) -> str:
        advice = f" If it expects STARTTLS, write {self.scheme}:// and not {self.scheme}s://."
        return f"TLS with {self} failed: {error.reason}.{advice if self.tls == 'implicit' else ''}"

    @classmethod
    def parse(cls, text: str) -> Self:
        # No message quotes the URL: where a password is badly escaped, any part may hold a piece of it.
        try:
            url = urlsplit(text.strip())
            host, port = url.hostname, url.port
        except ValueError:
            host = None
        if not host or url.scheme not in (cls.scheme, f"{cls.scheme}s") or "@" in url.path or url.fragment:
            raise cls._malformed()
        options = dict(parse_qsl(url.query, keep_blank_values=True))
        if options.keys() - {*(known := ("tls", "ca_file", "auth", *cls.own_options))}:
            raise ValueError(f"the options after ? are {', '.join(known)}")
        tls = cls._choose_tls(url.scheme, host, options.get("tls"))
        server = cls(
            host=host,
            port=port or cls.ports["implicit" if tls == "implicit" else "loopback" if is_loopback(host) else "remote"],
            tls=tls,
            user=unquote(url.username) if url.username else None,
            password=unquote(url.password or ""),
            ca_file=options.get("ca_file"),
            wants_oauth=_one_of(options, "auth", "password", "oauth") == "oauth",
            **cls._own_fields(unquote(url.path.strip("/")), options),
        )
        if server.wants_oauth and (not server.user or server.password):
            raise ValueError("with auth=oauth, name the mailbox as the user, and give no password")
        if server.ca_file:
            try:
                server.tls_context()
            except OSError as error:
                raise ValueError(f"ca_file is not a readable file of PEM certificates: {error.strerror}") from None
        return server

    @classmethod
    def _own_fields(cls, path: str, options: dict[str, str]) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def _malformed(cls) -> ValueError:
        return ValueError(f"write {cls.example}, and percent-encode / ? # in a password")

    @classmethod
    def _choose_tls(cls, scheme: str, host: str, option: str | None) -> Tls:
        match scheme == cls.scheme, option:
            case False, None:
                return "implicit"
            case True, None:
                return "if-offered" if is_loopback(host) else "starttls"
            case True, "starttls":
                return "starttls"
            case True, "none":
                return "none"
        raise ValueError(f"the option tls is `starttls` or `none`, and goes with {cls.scheme}:// only")


@dataclass(frozen=True)
class Relay(MailServer):
    """The SMTP server that takes our mail."""

    scheme, setting, example = "smtp", "JOBHOST_SMTP_URL", "smtp://user:password@host:587 or smtps://…"
    ports = {"implicit": 465, "loopback": 25, "remote": 587}
    own_options = ("helo", "dsn")

    helo: str | None = None
    notify: str | None = _NOTIFY["failure"]
    """The delivery status notifications to ask for."""

    @classmethod
    def _own_fields(cls, path: str, options: dict[str, str]) -> dict[str, Any]:
        if path:
            raise cls._malformed()
        if not all("!" <= character <= "~" for character in options.get("helo", "")):
            raise ValueError("helo must be a host name")
        return {"helo": options.get("helo"), "notify": _NOTIFY[_one_of(options, "dsn", *_NOTIFY)]}


@dataclass(frozen=True)
class BounceFolder(MailServer):
    """The IMAP folder that returned mail arrives in."""

    scheme, setting, example = "imap", "JOBHOST_IMAP_URL", "imaps://user:password@host/FOLDER or imap://…"
    ports = {"implicit": 993, "loopback": 143, "remote": 143}
    own_options = ("delete",)

    name: str = "INBOX"
    deletes_matched: bool = False

    @classmethod
    def _own_fields(cls, path: str, options: dict[str, str]) -> dict[str, Any]:
        return {"name": path or "INBOX", "deletes_matched": _one_of(options, "delete", "none", "matched") == "matched"}


def _one_of(options: dict[str, str], name: str, *choices: str) -> str:
    """The first choice is the default."""
    if (chosen := options.get(name, choices[0])) not in choices:
        raise ValueError(f"the option {name} is one of {', '.join(choices)}")
    return chosen


def _token_url(text: str) -> str:
    url = urlsplit(text := text.strip())
    secure = url.scheme == "https" or (url.scheme == "http" and is_loopback(url.hostname or ""))
    if not secure or not url.hostname or "@" in url.netloc:
        raise ValueError("write an https:// URL without a password, such as https://oauth2.googleapis.com/token")
    return text


Server = TypeVar("Server", bound=MailServer)


class MailSettings(GeneralSettings):
    smtp_url: Annotated[Relay | None, NoDecode, PlainValidator(lambda url: Relay.parse(url) if url else None)] = None
    mail_from: str | None = None
    mail_return_path: str | None = None
    mail_connections: int = Field(default=3, ge=1, le=64)
    mail_rate: Annotated[Rate | None, PlainValidator(lambda text: Rate(text) if text else None)] = None
    mail_retry_delays: CommaSeparated[Annotated[float, Field(ge=0, le=30 * 86400)]] = [60, 600, 3600, 21600]
    mail_body_days: Days | None = None
    mail_history_days: Days | None = None

    imap_url: Annotated[BounceFolder | None, NoDecode] = None
    imap_interval: float = Field(default=60, gt=0, le=86400)

    oauth_token_url: Annotated[str, AfterValidator(_token_url)] | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: SecretStr | None = None
    oauth_refresh_token: SecretStr | None = None
    oauth_scope: str | None = None

    @field_validator("imap_url", mode="plain")
    @classmethod
    def _read_imap_url(cls, url: str | None, others: ValidationInfo) -> BounceFolder | None:
        folder = BounceFolder.parse(url) if url else None
        if folder and not folder.user:
            raise ValueError("name the user, as in imaps://user:password@host")
        return None if others.data.get("trial") else folder  # A trial never reads a real mailbox.

    @model_validator(mode="after")
    def _settle_oauth(self) -> Self:
        self.smtp_url, self.imap_url = self._with_oauth(self.smtp_url), self._with_oauth(self.imap_url)
        return self

    def _with_oauth(self, server: Server | None) -> Server | None:
        if not server or not server.wants_oauth:
            return server
        needed = f"is needed, because {server.setting} says auth=oauth"
        if not self.oauth_token_url or not self.oauth_client_id:
            raise Invalid({"oauth_client_id" if self.oauth_token_url else "oauth_token_url": needed})
        secret, refresh_token = (
            each and each.get_secret_value().strip() for each in (self.oauth_client_secret, self.oauth_refresh_token)
        )
        if not secret and not refresh_token:
            raise Invalid({"oauth_client_secret": needed})
        client = OAuthClient(
            self.oauth_token_url,
            self.oauth_client_id,
            secret or None,
            refresh_token or None,
            self.oauth_scope,
            self.home,
        )
        return replace(server, oauth=client)
