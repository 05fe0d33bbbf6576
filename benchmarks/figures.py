"""One measured line of the report. A suite's `measure()` yields these."""

from dataclasses import dataclass


@dataclass
class Figure:
    work: str
    value: float
    unit: str
    peer: tuple[str, float] | None = None
    at_least: float | None = None
    """A goal for the ratio to the peer; without a peer, for the value."""
    under: float | None = None
    """A goal for the value."""

    @property
    def ratio(self) -> float:
        return self.value / self.peer[1] if self.peer else self.value

    @property
    def met(self) -> bool:
        return self.ratio >= (self.at_least or 0) and (self.under is None or self.value < self.under)

    def __str__(self) -> str:
        peer = f"{self.peer[0]} {self._amount(self.peer[1])}" if self.peer else ""
        ratio = f"{self.ratio:.3g} ×" if self.peer and self.under is None else ""
        goal = ""
        if self.under:
            goal = f"under {self.under:g} {self.unit}"
        elif self.at_least:
            goal = f"{self.at_least:g} {'×' if self.peer else self.unit}"
        return (
            f"| {self.work} | {self._amount(self.value)} | {peer} | {ratio} | {goal}{'' if self.met else ' MISSED'} |"
        )

    def _amount(self, value: float) -> str:
        return f"{value:,.{0 if value >= 100 else 1}f} {self.unit}"
