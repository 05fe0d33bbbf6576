"""Turning a column's cells into the text that every database reads rightly, or None for NULL.

A batch of cells is taken at once, so that clean ones can be passed by a single regular expression.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar


class NumberCell(str):
    """A fraction that a workbook holds as a number."""


class Unfit(Exception):
    """A value that cannot go into its column. The text says why, to follow the value in a sentence."""

    def __init__(self, value: str, reason: str) -> None:
        super().__init__(reason)
        self.value = value


class Reader:
    """Leaves the judging to the database, as for a UUID or JSON."""

    def read(self, cells: Sequence[str]) -> Sequence[str | None]:
        known = self._convert_all([cell for cell in dict.fromkeys(cells) if cell.strip()])
        return list(map(known.get, cells))

    def _convert_all(self, cells: Sequence[str]) -> Mapping[str, str]:
        return {cell: self._convert(cell) for cell in cells}

    def _convert(self, cell: str) -> str:
        return cell.strip()


class Text(Reader):
    """Stays as it was written, with its spaces and leading zeros."""

    def __init__(self, longest: int | None, *, nullable: bool) -> None:
        self._longest = longest
        self._nullable = nullable

    def read(self, cells: Sequence[str]) -> Sequence[str | None]:
        if self._longest and len(longest := max(cells, key=len)) > self._longest:
            raise Unfit(longest, f"is longer than {self._longest} characters")
        if "\0" in "".join(cells):
            raise Unfit(next(cell for cell in cells if "\0" in cell), "holds a NUL character")
        return [cell or None for cell in cells] if self._nullable and "" in cells else cells


class Boolean(Reader):
    _WORDS = dict.fromkeys(("true", "t", "yes", "y", "1"), "1") | dict.fromkeys(("false", "f", "no", "n", "0"), "0")

    def _convert(self, cell: str) -> str:
        try:
            return self._WORDS[cell.strip().lower()]
        except KeyError:
            raise Unfit(cell, "is not true, false, yes, no, 1 or 0") from None


class Flag(Boolean):
    """MariaDB's BOOLEAN is a small integer, and may be used as one."""

    def _convert(self, cell: str) -> str:
        return cell.strip() if cell.strip().removeprefix("-").isdecimal() else super()._convert(cell)


class Conventional(Reader, ABC):
    """Values whose meaning depends on a convention, such as the order of day and month.

    A column keeps to one, so a value that only one convention can read settles it for the others.
    """

    what: ClassVar[str]
    setting: ClassVar[str]

    def __init__(self, conventions: Collection[str]) -> None:
        self._possible = set(conventions)

    @abstractmethod
    def _readings(self, cell: str) -> Mapping[str, str]:
        """What `cell` means under each convention that can read it."""

    def _fit(self, cell: str, meaning: str) -> str:
        return meaning

    def _convert_all(self, cells: Sequence[str]) -> Mapping[str, str]:
        readings = {cell: self._readings(cell) for cell in cells}
        for cell, meanings in readings.items():
            if not meanings:
                raise Unfit(cell, f"is not {self.what}")
            if self._possible.isdisjoint(meanings):
                raise Unfit(cell, f"is not {self.what} as {self.setting} or the column's other values write it")
            self._possible.intersection_update(meanings)
        return {cell: self._fit(cell, self._choose(cell, meanings)) for cell, meanings in readings.items()}

    def _choose(self, cell: str, meanings: Mapping[str, str]) -> str:
        open_to_us = {meanings[convention] for convention in self._possible}
        if len(open_to_us) > 1:
            ways = " or ".join(f"{each!r} for {meanings[each]}" for each in sorted(self._possible))
            raise Unfit(cell, f"is ambiguous. Set {self.setting} to {ways}")
        return open_to_us.pop()
