"""Results, and how they are written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Target:
    measure: str
    target: str
    found: str
    met: bool


def spread(values: Sequence[float], unit: str) -> str:
    """The median and the range of seconds, as `s` or `ms`, or of bytes, as `MB`."""
    scale, digits = {"s": (1, 2), "ms": (1000, 0), "MB": (1e-6, 0)}[unit]
    middle, low, high = (f"{pick(values) * scale:,.{digits}f}" for pick in (median, min, max))
    return f"{middle} {unit}" + (f" ({low} to {high})" if len(values) > 1 else "")


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])
