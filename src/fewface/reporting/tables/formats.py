"""Tables as CSV, Markdown and terminal text. Each format escapes users' text, so that it is never obeyed."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from tabulate import tabulate

from fewface.reporting.document import NUMBER, Table


def printable(text: str) -> str:
    """Replace the control characters that a terminal would obey with their backslash escapes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky and not NUMBER.fullmatch(cell) else cell


def to_csv(columns: list[str], rows: Iterable[Iterable[Any]]) -> str:
    """Return the text of a CSV file in which no cell is a formula.

    >>> to_csv(["name", "gain"], [["=1+1", "-2.5"]]).splitlines()
    ['name,gain', "'=1+1,-2.5"]
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(escape_formula, row) for row in [columns, *rows])
    return text.getvalue()


def with_excel_bom(text: str) -> str:
    """Add the byte order mark by which Excel recognizes UTF-8, unless the text is pure ASCII."""
    return text if text.isascii() else f"\ufeff{text}"


def to_text(table: Table, width: int) -> str:
    """Lay a table out for a terminal. Its headings wrap as far as it takes to fit `width` characters.

    Cells never wrap, so very long ones still make the table wider.
    """
    headings = [printable(heading) for heading in table.columns]
    body = [[printable(cell) for cell in row] for row in table.cells]
    for heading_width in range(max(map(len, headings)), 0, -1):
        wrapped = [textwrap.wrap(heading, heading_width, break_long_words=False) for heading in headings]
        n_lines = max(map(len, wrapped))
        bottom_aligned = ["\n".join([""] * (n_lines - len(lines)) + lines) for lines in wrapped]
        text = _tabulate(table, bottom_aligned, body, "simple")
        if max(map(len, text.splitlines())) <= width:
            break
    return text


def escape_markdown(text: str) -> str:
    """Escape the characters that Markdown would read as markup. An underscore inside a word is safe."""
    return re.sub(r"([\\`*\[\]|<>&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def to_markdown(table: Table) -> str:
    """Return a table's caption and its rows as Markdown, with the best values in bold."""
    headings, *body = (
        [escape_markdown(printable(cell)) for cell in row] for row in [table.columns, *table.cells]
    )
    for row, column in table.bold_cells:
        body[row][column] = f"**{body[row][column]}**"
    return f"{escape_markdown(printable(table.caption))}\n\n{_tabulate(table, headings, body, 'pipe')}\n"


def _tabulate(table: Table, headings: list[str], body: list[list[str]], style: str) -> str:
    alignments = ["right" if numeric else "left" for numeric in table.is_numeric]
    return tabulate(body, headings, style, disable_numparse=True, colalign=alignments)
