from tests.alerts.support import config, monitor, site  # noqa: F401
