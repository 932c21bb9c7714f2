"""The building blocks of a report (tables, figures and sections), and the formatting of its numbers.

All their text is plain. Each output format escapes it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from fewface.evaluation.identification.case import Case
from fewface.evaluation.stats.by_person import ALPHA, Comparison, Estimate

NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")
_NUMERIC_CELL = re.compile(rf"[<≈]?{NUMBER.pattern}(×| \(.*\)| ± .*)?")  # Such as "<0.001" or "9.5 (9–10)".
_LONG_CELL = 30  # A column wraps on the HTML page if a cell has more characters than this.
_SYMBOLS = {"ridge": "λ", "locality": "σ", "n_clusters": "K", "threshold": "ρ₀"}  # As in the two papers.

File = tuple[str, str | bytes]  # A relative path and the file's content.
SweepKey = tuple[str, str, int, str]  # Dataset, full protocol name, gallery size and method.


def to_bytes(content: str | bytes) -> bytes:
    """Return a file's content as it is stored."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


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
    opens_page: bool = False  # Whether the HTML page shows it within the finding, and not in its section.


Block = Table | Figure | str  # A string is a paragraph.


@dataclass(frozen=True)
class Section:
    """A titled part of a report."""

    title: str
    blocks: list[Block] = field(default_factory=list)
    finding: str = ""  # A paragraph for the top of the report.
    caveat: str = ""  # A paragraph that qualifies the finding, and so ends it.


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
    return f"{100 * difference + 0.0:+.{digits}f}"  # Adding 0.0 turns -0.0 into 0.0.


def format_difference_interval(test: Comparison, digits: int = 1) -> str:
    """Format the interval of a paired difference in percentage points, as in ``-0.4 to +2.5``."""
    return f"{format_points(test.low, digits)} to {format_points(test.high, digits)}"


def format_p_value(test: Comparison) -> str:
    """Format a test's p-value for a table's cell. A bound is rounded up, and a significant value stays so.

    >>> cases = (0.0132, False), (0.0132, True), (0.0499, False)
    >>> [format_p_value(Comparison(0, p, 0, 0, is_bound)) for p, is_bound in cases]
    ['0.013', '<0.014', '0.049']
    """
    if test.p < 0.001:
        return "<0.001"
    if test.p_is_bound:
        return f"<{math.ceil(round(1000 * test.p, 6)) / 1000:.3f}"
    return f"{min(test.p, ALPHA - 0.001) if test.p < ALPHA else test.p:.3f}"


def format_p_clause(test: Comparison) -> str:
    """Format a test's p-value for a sentence, as in ``p = 0.117`` or ``p < 0.014``."""
    text = format_p_value(test)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def difference_cells(test: Comparison, digits: int = 1, measure: str = "") -> dict[str, str]:
    """Return a table's cells for a paired test. Their headings start with the `measure`, if one is given."""
    cells = {
        "difference": format_points(test.difference, digits),
        "interval from": format_points(test.low, digits),
        "interval to": format_points(test.high, digits),
        "p-value": format_p_value(test),
    }
    return {f"{measure} {heading}".strip(): text for heading, text in cells.items()}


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


def round_setting(value: Any) -> Any:
    """Round the floats in a hyperparameter's value to four significant digits, for display.

    >>> round_setting([0.012345678, 1.0, 123456, "sum"])
    [0.01235, 1.0, 123456, 'sum']
    """
    if isinstance(value, list):
        return [round_setting(item) for item in value]
    if isinstance(value, dict):
        return {name: round_setting(item) for name, item in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def format_setting(params: dict[str, Any]) -> str:
    """Format hyperparameter values compactly, with the papers' symbols.

    >>> format_setting({"ridge": 0.1, "threshold": None, "max_iter": 5})
    'λ=0.1, ρ₀=calibrated, max_iter=5'
    """
    if "threshold" in params and params["threshold"] is None:
        params = params | {"threshold": "calibrated"}
    return ", ".join(f"{_SYMBOLS.get(name, name)}={round_setting(value)}" for name, value in params.items())
