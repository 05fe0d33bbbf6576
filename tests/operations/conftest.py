from tests.alerts.support import config, monitor, relay, settings, site  # noqa: F401
