"""The building blocks of a report (tables, figures and sections), and the formatting of its numbers.

All their text is plain. Each output format escapes it.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from fewface.evaluation.identification.case import Case
from fewface.evaluation.stats.by_person import Estimate

NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")
_NUMERIC_CELL = re.compile(rf"[<≈]?{NUMBER.pattern}(×| \(.*\))?")  # Such as "<0.001" or "9.5 (9–10)".
_LONG_CELL = 30  # A column wraps on the HTML page if a cell has more characters than this.
_SYMBOLS = {"ridge": "λ", "locality": "σ", "n_clusters": "K", "threshold": "ρ₀"}  # As in the two papers.

File = tuple[str, str | bytes]  # A relative path and the file's content.
SweepKey = tuple[str, str, int, str]  # Dataset, full protocol name, gallery size and method.


def sweep_key(case: Case, method: str) -> SweepKey:
    """Return the key that identifies one method's sweep on one case."""
    return case.dataset, case.full_protocol, case.gallery_size, method


@dataclass(frozen=True)
class Table:
    """A table of a report. Each row maps column headings to values, and may leave some out."""

    name: str  # The stem of its files.
    caption: str
    rows: list[dict[str, Any]]
    collapsed: bool = False  # Whether the HTML page hides it until its title is clicked.
    title: str = ""  # A short heading for the page and its table of contents.
    introduction: str = ""  # A paragraph that the page shows above it.
    bold_highest: tuple[str, ...] = ()  # The columns whose highest value is bold.
    bold_lowest: tuple[str, ...] = ()  # The columns whose lowest value is bold.
    group_by: tuple[str, ...] = ()  # The columns that divide the rows into groups, each with its own best.

    @cached_property
    def columns(self) -> list[str]:
        """Return the headings of the columns that have a value in some row."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name, "") != "" for row in self.rows)]

    @cached_property
    def cells(self) -> list[list[str]]:
        """Return the text of each row's cells, in the order of `columns`."""
        return [[str(row.get(name, "")) for name in self.columns] for row in self.rows]

    @property
    def is_numeric(self) -> list[bool]:
        """Return whether each column holds a number, and so is aligned to the right."""
        return [any(map(_NUMERIC_CELL.fullmatch, column)) for column in zip(*self.cells, strict=True)]

    @property
    def has_long_text(self) -> list[bool]:
        """Return whether each column has a cell that is long enough to wrap."""
        return [max(map(len, column)) > _LONG_CELL for column in zip(*self.cells, strict=True)]

    @cached_property
    def _row_groups(self) -> list[tuple[Any, ...]]:
        return [tuple(map(row.get, self.group_by)) for row in self.rows]

    @property
    def group_starts(self) -> set[int]:
        """Return the indices of the rows that start a group, other than the first row."""
        return {n for n in range(1, len(self.rows)) if self._row_groups[n] != self._row_groups[n - 1]}

    @property
    def bold_cells(self) -> set[tuple[int, int]]:
        """Return the (row, column) of the best values of each group. A group's only value is not bold."""
        merits: dict[tuple[Any, ...], dict[tuple[int, int], float]] = defaultdict(dict)
        for column, name in enumerate(self.columns):
            if name not in self.bold_highest + self.bold_lowest:
                continue
            sign = 1 if name in self.bold_highest else -1
            for row, cells in enumerate(self.cells):
                if match := NUMBER.match(cells[column]):
                    merits[name, self._row_groups[row]][row, column] = sign * float(match[0])
        bold = set()
        for group in merits.values():
            if len(group) > 1:
                highest = max(group.values())
                bold |= {cell for cell, merit in group.items() if merit == highest}
        return bold

    def with_columns(self, columns: list[str]) -> "Table":
        """Return a copy that has only these columns."""
        return replace(self, rows=[{name: row.get(name, "") for name in columns} for row in self.rows])


@dataclass(frozen=True)
class Figure:
    """A plot or a picture of a report."""

    name: str  # The stem of its files.
    caption: str
    png: bytes
    pdf: Callable[[], bytes]  # Draws it as wide as a journal's column, without a heading.
    points: list[dict[str, Any]]  # The plotted data, as the rows of a CSV file. A picture has none.
    title: str = ""  # A short heading for the page and its table of contents.
    collapsed: bool = False  # Whether the HTML page hides it until its title is clicked.
    sweeps: tuple[SweepKey, ...] = ()  # The sweeps whose grid points it shows.


Block = Table | Figure | str  # A string is a paragraph.


@dataclass(frozen=True)
class Section:
    """A titled part of a report."""

    title: str
    blocks: list[Block] = field(default_factory=list)
    finding: str = ""  # A paragraph for the top of the report.


def slug(*parts: object) -> str:
    """Join some values into a safe file name.

    >>> slug("My <photos>", "one/two", 5)
    'my-photos-one-two-5'
    """
    return re.sub(r"[^a-z0-9]+", "-", "-".join(map(str, parts)).lower()).strip("-")[:120]


def format_percent(share: float | None, digits: int = 1) -> str:
    """Format a share from 0 to 1 as a percentage, without the % sign. None gives an empty string."""
    return "" if share is None else f"{100 * share:.{digits}f}"


def format_interval(estimate: Estimate, digits: int = 1) -> str:
    """Format an estimate's interval in percent, as in ``61.6–80.6``."""
    return f"{format_percent(estimate.low, digits)}–{format_percent(estimate.high, digits)}"


def format_estimate(estimate: Estimate | None, digits: int = 1) -> str:
    """Format an estimate and its interval in percent, as in ``72.3 (61.6–80.6)``, or None as empty."""
    if estimate is None:
        return ""
    return f"{format_percent(estimate.value, digits)} ({format_interval(estimate, digits)})"


def format_points(difference: float, digits: int = 1) -> str:
    """Format a difference between two shares as signed percentage points."""
    return f"{100 * difference:+.{digits}f}"


def format_p_value(p: float) -> str:
    """Format a p-value for a table's cell."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def format_p_clause(p: float) -> str:
    """Format a p-value for a sentence, as in ``p = 0.117``."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def format_number(value: float, digits: int = 3) -> str:
    """Format a number to a few significant digits, or whole from 100 up, and never with an exponent.

    >>> [format_number(x) for x in (1520.4, 4.216, 0.01234)]
    ['1520', '4.22', '0.0123']
    """
    if value >= 100:
        return f"{value:.0f}"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:f}".rstrip("0").rstrip(".")


def format_time(ms: float, timed: bool) -> str:
    """Format milliseconds to two digits, after ≈ unless the protocol was `timed` without other jobs."""
    text = format_number(ms, 2)
    return text if timed else f"≈{text}"


def parameter_label(parameter: str) -> str:
    """Return a hyperparameter's name, with its symbol if the papers give it one."""
    return f"{parameter} ({_SYMBOLS[parameter]})" if parameter in _SYMBOLS else parameter


def format_setting(params: dict[str, Any]) -> str:
    """Format hyperparameter values compactly, with the papers' symbols.

    >>> format_setting({"ridge": 0.1, "threshold": None, "max_iter": 5})
    'λ=0.1, ρ₀=calibrated, max_iter=5'
    """
    if "threshold" in params and params["threshold"] is None:
        params = params | {"threshold": "calibrated"}
    return ", ".join(f"{_SYMBOLS.get(name, name)}={value}" for name, value in params.items())
