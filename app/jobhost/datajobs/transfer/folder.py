import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from jobhost.datajobs.disk import flush_to_disk
from jobhost.datajobs.runs import StepFailed
from jobhost.datajobs.transfer.place import CHUNK, Address, Target


class Folder(Target):
    def __init__(self, address: Address) -> None:
        if address.host not in ("", "localhost") or not address.path.startswith("/"):
            raise StepFailed("write file:///absolute/folder, with three slashes")
        self.root = os.path.realpath(address.path)
        self.check()  # An unmounted share must not look like an empty one.

    def locate(self, path: str) -> str:
        located = super().locate(path)
        if not Path(located).resolve().is_relative_to(self.root):
            raise StepFailed(f"{path} leads out of the connection's folder")
        return located

    def check(self) -> None:
        if not os.path.isdir(self.root):
            raise StepFailed(f"there is no folder {self.root}")

    def names(self, folder: str) -> list[str]:
        return [entry.name for entry in os.scandir(folder) if entry.is_file()]

    def download(self, path: str, write: Callable[[bytes], object]) -> None:
        with open(path, "rb") as file:
            while chunk := file.read(CHUNK):
                write(chunk)

    def make_folder(self, path: str) -> None:
        Path(path).mkdir(exist_ok=True)

    def upload(self, file: BinaryIO, path: str, sent: Callable[[int], object]) -> None:
        with open(path, "xb") as copy:
            while chunk := file.read(CHUNK):
                copy.write(chunk)
                sent(file.tell())
        flush_to_disk(path)

    def rename(self, old: str, new: str) -> None:
        os.replace(old, new)
        flush_to_disk(os.path.dirname(new))

    def remove(self, path: str) -> None:
        os.remove(path)
