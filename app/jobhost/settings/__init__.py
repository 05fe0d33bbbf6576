"""Every setting, typed and checked at start. Each area of the product has a file here."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from jobhost.problems import Invalid, Misconfigured
from jobhost.settings.alerts import AlertSettings
from jobhost.settings.brokers import BrokerSettings
from jobhost.settings.datajobs import DataJobSettings
from jobhost.settings.general import PREFIX, GeneralSettings
from jobhost.settings.jobs import JobSettings
from jobhost.settings.mail import MailSettings


class Settings(
    AlertSettings,
    BrokerSettings,
    DataJobSettings,
    JobSettings,
    MailSettings,
    GeneralSettings,
):
    @classmethod
    def load(cls, config: Mapping[str, Any]) -> "Settings":
        """Read `config`, then the environment, then `.env`. The first that has a setting wins."""
        given = {name.removeprefix(PREFIX).lower(): value for name, value in config.items() if name.startswith(PREFIX)}
        try:
            return cls(**given)
        except ValidationError as error:
            faults = Invalid.of(error).fields.items()
            raise Misconfigured("; ".join(f"{PREFIX}{name.upper()}: {fault}" for name, fault in faults)) from None
        except (SettingsError, UnicodeDecodeError):
            raise Misconfigured("The file .env cannot be read. Save it as UTF-8.") from None
