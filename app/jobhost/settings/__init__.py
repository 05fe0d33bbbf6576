"""Every setting, typed and checked at start. Each area of the product has a file here."""

import os
from collections.abc import Mapping
from typing import Any

from dotenv import dotenv_values
from pydantic import ValidationError
from pydantic_settings import SettingsError

from jobhost.problems import Invalid, Misconfigured
from jobhost.settings.alerts import AlertSettings
from jobhost.settings.brokers import BrokerSettings
from jobhost.settings.connections import CONNECTION_PREFIX
from jobhost.settings.datajobs import DataJobSettings
from jobhost.settings.general import ENV_FILE, ENV_FILE_ENCODING, PREFIX, GeneralSettings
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

    @classmethod
    def unknown_names(cls, config: Mapping[str, Any]) -> list[str]:
        """Names with our prefix that mean nothing to us, and so are probably misspelt."""
        names = {name.upper() for name in (*config, *os.environ, *dotenv_values(ENV_FILE, encoding=ENV_FILE_ENCODING))}
        ours = {name for name in names if name.startswith(PREFIX) and not name.startswith(CONNECTION_PREFIX)}
        return sorted(ours - {PREFIX + name.upper() for name in cls.model_fields})
