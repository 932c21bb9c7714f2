"""Tables as CSV, Markdown and terminal text, in each of which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from tabulate import tabulate

from fewface.reporting.document import NUMBER, Table


def printable(text: str) -> str:
    """Text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def guard(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky and not NUMBER.fullmatch(cell) else cell


def to_csv(columns: list[str], rows: Iterable[Iterable[Any]]) -> str:
    """
    >>> to_csv(["name", "gain"], [["=1+1", "-2.5"]]).splitlines()
    ['name,gain', "'=1+1,-2.5"]
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(guard, row) for row in [columns, *rows])
    return text.getvalue()


def for_excel(text: str) -> str:
    """Excel reads UTF-8 as such only after a byte order mark, which ASCII has no need of."""
    return text if text.isascii() else f"\ufeff{text}"


def _laid_out(table: Table, style: str, escape: Any = str, bold: str = "") -> str:
    header, *body = ([escape(printable(cell)) for cell in row] for row in [table.columns, *table.cells])
    for row, column in table.bold:
        body[row][column] = f"{bold}{body[row][column]}{bold}"
    align = ["right" if flag else "left" for flag in table.numeric]
    return tabulate(body, header, style, disable_numparse=True, colalign=align)


def to_text(table: Table) -> str:
    return _laid_out(table, "simple")


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]|<>&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def to_markdown(table: Table) -> str:
    return f"{as_markdown(printable(table.caption))}\n\n{_laid_out(table, 'pipe', as_markdown, '**')}\n"
