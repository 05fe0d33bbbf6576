import re
from contextlib import suppress
from pathlib import Path


def peak_megabytes(pid: int | str) -> float:
    """The most that the process has ever had resident. Nothing, once it has ended."""
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0
