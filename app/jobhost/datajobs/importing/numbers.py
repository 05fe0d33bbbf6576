import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from jobhost.datajobs.importing.values import Conventional, NumberCell, Unfit

MARKS = ".,"

_SIGNED = re.compile(r"[-−](?P<before>.+)|\((?P<around>.+)\)|(?P<after>.+)-|\+?(?P<positive>.+)", re.DOTALL)


def _spelling(mark: str, other: str) -> re.Pattern[str]:
    return re.compile(
        rf"""
        (?= [{mark}]? [0-9] )
        (?P<whole>
            [0-9]*
            | [1-9][0-9]{{0,2}} (?P<gap>[{other}\ '’\u00a0\u202f\u2009]) (?: [0-9]{{3}} (?P=gap) )* [0-9]{{3}}
            | [1-9][0-9]? (?: {"," if mark == "." else "(?!)"} [0-9]{{2}} )+ , [0-9]{{3}}  # Lakhs and crores.
        )
        (?: [{mark}] (?P<fraction>[0-9]*) )?
        (?P<exponent> [eE][-+]?[0-9]{{1,3}} )?
        """,
        re.VERBOSE,
    )


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_NOT_THOUSANDS = re.compile(r"[.,](?![0-9]{3}\0)")
_GAPS = re.compile(r"[^0-9]")


class Number(Conventional):
    """`digits` before the mark and `scale` after it are the column's limits, where it has any."""

    what = "a number"
    setting = "source.decimal"

    def __init__(self, mark: str | None, *, comma_delimited: bool, digits: int | None, scale: int | None) -> None:
        super().__init__(mark or MARKS)
        self._comma_delimited = comma_delimited
        self._digits, self._scale = digits, scale
        whole = f"[0-9]{{1,{digits or 30}}}" if digits != 0 else "0"
        fraction = rf"(?:[.,][0-9]{{1,{scale or 30}}})?" if scale != 0 else ""
        self._clean = re.compile(rf"(?:(?:-?{whole}{fraction})?\0)*+")

    def read(self, cells: Sequence[str]) -> Sequence[str | None]:
        text = "\0".join(cells) + "\0"
        marks = {mark for mark in MARKS if mark in text}
        if len(marks) < 2 and text.count("\0") == len(cells) and self._clean.fullmatch(text):
            if marks < self._possible and (_NOT_THOUSANDS.search(text) or (self._comma_delimited and "." in marks)):
                self._possible = marks
            if not marks or marks == self._possible:
                return [cell or None for cell in (text[:-1].replace(",", ".").split("\0") if "," in marks else cells)]
        return super().read(cells)

    def _readings(self, cell: str) -> Mapping[str, str]:
        if isinstance(cell, NumberCell):
            return dict.fromkeys(MARKS, str(cell))
        signed = _SIGNED.fullmatch(cell.strip())
        if not signed or len(cell) > 500:
            return {}
        sign, body = "" if signed["positive"] else "-", signed[signed.lastindex or 0].strip()
        return {
            mark: f"{sign}{_GAPS.sub('', found['whole']) or 0}"
            + (f".{found['fraction']}" if found["fraction"] else "")
            + (found["exponent"] or "")
            for mark, spelling in _SPELLINGS.items()
            if (found := spelling.fullmatch(body))
        }

    def _choose(self, cell: str, meanings: Mapping[str, str]) -> str:
        # Where the comma parts the cells, it is not the decimal mark, unless the column shows otherwise.
        if self._comma_delimited and "." in cell and "." in self._possible:
            self._possible = {"."}
        return super()._choose(cell, meanings)

    def _fit(self, cell: str, meaning: str) -> str:
        if self._scale == 0 and "e" in meaning.lower():
            raise Unfit(cell, "has an exponent, so a spreadsheet may have cut its last digits")
        whole, _, fraction = f"{Decimal(meaning):f}".partition(".")
        if self._scale is not None and len(fraction := fraction.rstrip("0")) > self._scale:
            raise Unfit(cell, f"has more than {self._scale} decimal places" if self._scale else "is not a whole number")
        if self._digits is not None and len(whole.lstrip("-0")) > self._digits:
            raise Unfit(cell, "is too large for the column")
        return f"{whole}.{fraction}" if fraction else whole


class Integer(Number):
    def __init__(self, mark: str | None, *, comma_delimited: bool, allowed: range) -> None:
        # Any number with fewer digits than the largest one is in range.
        super().__init__(mark, comma_delimited=comma_delimited, digits=len(str(allowed[-1])) - 1, scale=0)
        self._digits, self._allowed = None, allowed

    def _fit(self, cell: str, meaning: str) -> str:
        if int(whole := super()._fit(cell, meaning)) not in self._allowed:
            raise Unfit(cell, f"is not between {self._allowed[0]} and {self._allowed[-1]}")
        return whole
