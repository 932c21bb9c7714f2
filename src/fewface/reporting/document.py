"""The parts of a report. All their text is plain: each output format escapes it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from fewface.evaluation.identification.case import Case
from fewface.evaluation.stats.by_person import Estimate

NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")
FIGURE = re.compile(rf"[<≈]?{NUMBER.pattern}(×| \(.*\))?")
File = tuple[str, str | bytes]  # its name and content
SweepKey = tuple[str, str, int, str]  # dataset, full protocol, gallery size and method


def sweep_key(case: Case, method: str) -> SweepKey:
    return case.dataset, case.full_protocol, case.gallery_size, method


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: list[dict[str, Any]]
    folded: bool = False  # closed at first on the page
    title: str = ""  # a few words for the page and its contents
    lead: str = ""  # what it shows, said above it on the page
    best: tuple[str, ...] = ()  # the columns whose highest figure is bold
    least: tuple[str, ...] = ()  # those whose lowest is
    within: tuple[str, ...] = ()  # the columns that divide the rows into groups, each with its own best

    @cached_property
    def columns(self) -> list[str]:
        """Those with a value in some row."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name, "") != "" for row in self.rows)]

    @cached_property
    def cells(self) -> list[list[str]]:
        return [[str(row.get(name, "")) for name in self.columns] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Which columns are aligned as numbers."""
        return [any(map(FIGURE.fullmatch, column)) for column in zip(*self.cells, strict=True)]

    @property
    def long(self) -> list[bool]:
        """Which columns are text that should wrap."""
        return [max(map(len, column)) > 30 for column in zip(*self.cells, strict=True)]

    @cached_property
    def _groups(self) -> list[tuple[Any, ...]]:
        return [tuple(map(row.get, self.within)) for row in self.rows]

    @property
    def breaks(self) -> set[int]:
        """The rows that start a further group."""
        return {n for n in range(1, len(self.rows)) if self._groups[n] != self._groups[n - 1]}

    @property
    def bold(self) -> set[tuple[int, int]]:
        """The row and column of each best figure, where there is another to be better than."""
        rivals: dict[tuple[Any, ...], dict[tuple[int, int], float]] = {}
        for column, name in enumerate(self.columns):
            sign = (name in self.best) - (name in self.least)
            for row, cells in enumerate(self.cells if sign else []):
                if figure := NUMBER.match(cells[column]):
                    rivals.setdefault((name, self._groups[row]), {})[row, column] = sign * float(figure[0])
        contests = (own for own in rivals.values() if len(own) > 1)
        return {cell for own in contests for cell, value in own.items() if value == max(own.values())}

    def only(self, columns: list[str]) -> "Table":
        return replace(self, rows=[{name: row.get(name, "") for name in columns} for row in self.rows])


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    png: bytes
    pdf: Callable[[], bytes]  # draws it a journal's column wide, without a heading
    points: list[dict[str, Any]]  # what is plotted; a picture has none
    title: str = ""
    folded: bool = False
    sweeps: tuple[SweepKey, ...] = ()  # those whose grid points it shows


Block = Table | Figure | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)
    finding: str = ""  # a paragraph for the top of the report


def slug(*parts: object) -> str:
    """A safe file name.

    >>> slug("My <photos>", "one/two", 5)
    'my-photos-one-two-5'
    """
    return re.sub(r"[^a-z0-9]+", "-", "-".join(map(str, parts)).lower()).strip("-")[:120]


def percent(share: float | None, digits: int = 1) -> str:
    return "" if share is None else f"{100 * share:.{digits}f}"


def span(estimate: Estimate, digits: int = 1) -> str:
    return f"{percent(estimate.low, digits)}–{percent(estimate.high, digits)}"


def with_span(estimate: Estimate | None, digits: int = 1) -> str:
    return f"{percent(estimate.value, digits)} ({span(estimate, digits)})" if estimate else ""


def points(difference: float, digits: int = 1) -> str:
    return f"{100 * difference:+.{digits}f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_is(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def number(value: float, digits: int = 3) -> str:
    """A few significant digits, without an exponent.

    >>> [number(x) for x in (1520.4, 4.216, 0.01234)]
    ['1520', '4.22', '0.0123']
    """
    return f"{value:.0f}" if value >= 100 else f"{float(f'{value:.{digits}g}'):f}".rstrip("0").rstrip(".")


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
