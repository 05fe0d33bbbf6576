"""Files in progress. They lie in HOME, since the system's temporary folder is often memory."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path


def make_scratch_folder(parent: Path, stale_after: float) -> Path:
    """Also clears away the folders that failed runs and killed workers left `stale_after` seconds ago."""
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for old in parent.iterdir():
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - stale_after:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(prefix="", dir=parent))


def flush_to_disk(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
