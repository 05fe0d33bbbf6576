import re
from contextlib import suppress
from pathlib import Path


def peak_megabytes(pid: int | str) -> float:
    """The most that the process has had resident. Nothing, once it has ended."""
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")
