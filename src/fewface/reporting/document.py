"""The parts of a report. All their text is plain: each output format escapes it."""

import re
from dataclasses import dataclass, field
from typing import Any

from fewface.evaluation.case import Estimate

NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: list[dict[str, Any]]
    folded: bool = False  # closed at first on the page

    @property
    def columns(self) -> list[str]:
        """Those with a value in some row."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name, "") != "" for row in self.rows)]

    @property
    def cells(self) -> list[list[str]]:
        columns = self.columns
        return [[str(row.get(name, "")) for name in columns] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Which columns are aligned as numbers."""
        return [any(map(NUMBER.fullmatch, column)) for column in zip(*self.cells, strict=True)]


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    png: bytes


Block = Table | Figure | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


def slug(*parts: object) -> str:
    """A safe file name.

    >>> slug("My <photos>", "one/two", 5)
    'my-photos-one-two-5'
    """
    return re.sub(r"[^a-z0-9]+", "-", "-".join(map(str, parts)).lower()).strip("-")[:120]


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def span(estimate: Estimate) -> str:
    return f"{percent(estimate.low)}–{percent(estimate.high)}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def number(value: float) -> str:
    """Three significant digits, without an exponent.

    >>> [number(x) for x in (1520.4, 4.216, 0.01234)]
    ['1520', '4.22', '0.0123']
    """
    return f"{value:.0f}" if value >= 100 else f"{float(f'{value:.3g}'):f}".rstrip("0").rstrip(".")


SYMBOLS = {"ridge": "λ", "locality": "σ", "n_clusters": "K", "threshold": "ρ₀"}


def axis_label(parameter: str) -> str:
    return f"{parameter} ({SYMBOLS[parameter]})" if parameter in SYMBOLS else parameter


def settings(params: dict[str, Any]) -> str:
    """A grid point in few characters.

    >>> settings({"ridge": 0.1, "threshold": None, "max_iter": 5})
    'λ=0.1, ρ₀=calibrated, max_iter=5'
    """
    shown = params | ({"threshold": "calibrated"} if params.get("threshold", 0) is None else {})
    return ", ".join(f"{SYMBOLS.get(name, name)}={value}" for name, value in shown.items())
