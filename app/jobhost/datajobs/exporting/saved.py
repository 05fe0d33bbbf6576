"""An export waits in HOME until it is delivered, so that a retry need not run its SQL again."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from jobhost.datajobs.disk import flush_to_disk, make_scratch_folder

UNDELIVERED_FOR = 30 * 86400


class SavedExport:
    def __init__(self, home: Path, name: str) -> None:
        self._home = home
        self.folder = _undelivered(home) / name

    @classmethod
    @contextmanager
    def new(cls, home: Path) -> Iterator["SavedExport"]:
        """An empty folder. When the block ends, what it wrote there is on disk, or gone if it raised."""
        saved = cls(home, make_scratch_folder(_undelivered(home), UNDELIVERED_FOR).name)
        try:
            yield saved
            for path in (*saved.files().values(), saved.folder, saved.folder.parent):
                flush_to_disk(path)
        except BaseException:
            saved.discard()
            raise

    def files(self) -> dict[str, Path]:
        return {path.name: path for path in sorted(self.folder.iterdir())}

    def keep(self, day: date) -> Path:
        (kept := self._home / "exports" / str(day)).mkdir(exist_ok=True)
        return self.folder.rename(kept / self.folder.name)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _undelivered(home: Path) -> Path:
    return home / "exports" / "undelivered"
