"""What `host.mirror` returns."""

from typing import TYPE_CHECKING, Any

from flask import has_app_context

from jobhost.cache.definitions import MirrorDefinition
from jobhost.cache.installed import Installed, current_installed
from jobhost.problems import Misconfigured

if TYPE_CHECKING:
    from jobhost.cache.mirroring.replica import Replica


class Mirror:
    """A table's rows by key. Any thread may use it, with or without an app context."""

    def __init__(self, definition: MirrorDefinition) -> None:
        self.definition = definition
        self._latest: Installed | None = None
        self._only: Replica | None = None  # Asking Flask for the current app takes longer than a hit.

    def attach(self, installed: Installed) -> None:
        replica = installed.add_mirror(self.definition)
        self._only = None if self._latest else replica
        self._latest = installed

    def get(self, key: object, default: Any = None) -> Any:
        """The value for `key`, which is a tuple if it has several columns. The caller may change what it gets."""
        value = (self._only or self._find()).get(key)
        return default if value is None else value

    def reload(self) -> None:
        """Have the table read again from the source, in the background."""
        self._find().ask_for_reload()

    def _find(self) -> "Replica":
        if self._latest is None:
            raise Misconfigured(f"The mirror {self.definition.name} has no app yet: call init_app(app, db) first.")
        installed = current_installed() if has_app_context() else self._latest
        return installed.replica(self.definition.name)
