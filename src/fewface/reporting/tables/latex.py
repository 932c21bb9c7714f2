"""Tables for LaTeX. They need the packages booktabs, longtable and tabularx, and compile with any text.

This module only counts characters, to decide which columns wrap and where a table is split. LaTeX measures
the table, picks the font size, and sets the widths of the columns.
"""

import math
import re
import unicodedata

from fewface.reporting.document import NUMBER, Table
from fewface.reporting.tables.formats import printable

# Layout limits for a plain 10-point article, whose text is 345 points wide and 550 points high.
MAX_LINE_CHARACTERS = 85  # A wider table is split by columns. So many digits fill a line in \scriptsize.
MAX_FLOAT_LINES = 32  # A longer table is a longtable. This leaves room for the caption and the headings.
MAX_UNWRAPPED_CHARACTERS = 20  # A column with a longer cell wraps. "50.00 (40.00–60.00)" does not.
MIN_WRAPPING_CHARACTERS = 16  # About as many fit the least width of a wrapping column, which is 8 em.
MAX_WORD_CHARACTERS = 14  # A line may break inside a longer word.
MIN_HEADING_CHARACTERS = 8  # Headings wrap to the width of their column, but to no less than this.
MAX_KEY_COLUMNS = 4  # Each part of a split table repeats up to this many leading columns.

_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]{1,15}[.,:;]?")  # Such as "Hyperparameters,".

# The names of the Greek letters in Unicode's order. Omicron has no command, since it looks like an o.
_GREEK = re.findall(
    r"\w+",
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau "
    "upsilon phi chi psi omega",
)
# The characters that are set in maths mode.
_MATHS = (
    {chr(ord("α") + n): "o" if name == "o" else f"\\{name}" for n, name in enumerate(_GREEK)}
    | {c: f"\\{_GREEK[ord(c.lower()) - ord('α')].title()}" for c in "ΓΔΘΛΞΠΣΥΦΨΩ"}
    | {c: f"{{}}_{n}" for n, c in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {c: f"{{}}^{n}" for n, c in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {
        "×": r"\times",
        "±": r"\pm",
        "≈": r"\approx",
        "≤": r"\le",
        "≥": r"\ge",
        "µ": r"\mu",
        "°": r"{}^\circ",
        "·": r"\cdot",
    }
    | {"−": "-", "<": "<", ">": ">", "|": "|", "\\": r"\backslash", "{": r"\{", "}": r"\}", "$": r"\$"}
)
_LETTERS = dict(zip("ßæÆœŒøØłŁı", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L", "i"], strict=True))
# The LaTeX for each character that cannot stand as it is, other than accented letters.
_ESCAPES = (
    {c: f"${command}$" for c, command in _MATHS.items()}
    | {c: f"{{\\{command}}}" for c, command in _LETTERS.items()}
    | {c: f"\\{c}" for c in "&%#_"}
    | {c: f"{{{c}}}" for c in "[]*"}  # Bare, they would be options of the line break before them.
    | {"~": r"\~{}", "^": r"\^{}", "`": r"\`{}", '"': r"\texttt{\char34}", "\u00a0": "~", "…": r"\dots{}"}
    | {"–": "--", "—": "---", "‘": "{`}", "’": "'", "“": "{``}", "”": "''"}
)
# The command for each combining accent.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)


def escape(text: str) -> str:
    r"""Return LaTeX that prints `text`, with places to break its long words.

    A character that pdfLaTeX has no font for is printed as its code point there, and as itself by XeLaTeX
    and LuaLaTeX.

    >>> print(escape("Zoë's 5% & λ"))
    Zo\"{e}'s 5\% \& $\lambda$
    """

    def escape_piece(piece: str) -> str:
        return "".join(
            _escape_character(c) or rf"\ifdefined\Umathchar {c}\else{{{_code_point(c)}}}\fi{{}}"
            for c in piece
        )

    return " ".join(r"\allowbreak{}".join(map(escape_piece, word)) for word in _split_words(text))


def _escape_character(c: str) -> str | None:
    """Return the LaTeX for a character, or None if pdfLaTeX has no font for it. Rare accents are dropped."""
    if c in _ESCAPES or c.isascii():
        return _ESCAPES.get(c, c)
    letter, *marks = list(unicodedata.normalize("NFD", c))
    if not (letter.isascii() and letter.isalpha()):
        return None
    for mark in marks:
        if mark in _ACCENTS:
            letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
    return letter


def _code_point(c: str) -> str:
    return f"[U+{ord(c):04X}]"


def _split_words(text: str) -> list[list[str]]:
    """Return each word as the pieces between which a line may break.

    A long word breaks after punctuation, or else every 8 characters, unless it is an ordinary one that LaTeX
    can hyphenate. A character that is printed as its code point is a piece by itself.
    """
    piece = rf"[ -~]{{1,{MAX_WORD_CHARACTERS}}}?(?:[-_/.=]|$)|[ -~]{{1,8}}|."
    words = []
    for word in printable(unicodedata.normalize("NFC", text)).split(" "):
        is_breakable = len(word) > MAX_WORD_CHARACTERS and not _ORDINARY_WORD.fullmatch(word)
        stays_whole = not is_breakable and all(map(_escape_character, word))
        words.append([word] if stays_whole else re.findall(piece, word))
    return words


def _length(text: str) -> int:
    """Return the number of characters that pdfLaTeX prints for `text`."""
    return sum(1 if _escape_character(c) else len(_code_point(c)) for c in printable(text))


class _Column:
    """The layout of one column, from the lengths of its cells."""

    def __init__(self, heading: str, cells: tuple[str, ...], is_numeric: bool) -> None:
        longest = max(map(_length, set(cells)))
        self.wraps = longest > MAX_UNWRAPPED_CHARACTERS
        self.alignment = "r" if is_numeric and not self.wraps else "l"
        cell_width = MIN_WRAPPING_CHARACTERS if self.wraps else longest
        self.heading_lines = _wrap(heading, max(cell_width, MIN_HEADING_CHARACTERS))
        self.min_characters = max(cell_width, *map(_length, self.heading_lines))

    def heading(self) -> str:
        """Return the LaTeX of the heading, with its lines stacked."""
        lines = r"\\".join(map(escape, self.heading_lines))
        if len(self.heading_lines) == 1:
            return lines
        return rf"\begin{{tabular}}[b]{{@{{}}{self.alignment}@{{}}}}{lines}\end{{tabular}}"


def _wrap(text: str, width: int) -> list[str]:
    """Break text into lines of at most `width` printed characters, as far as its words allow."""
    lines = [""]
    for word in _split_words(text):
        for n, piece in enumerate(word):
            longer = f"{lines[-1]} {piece}" if n == 0 and lines[-1] else lines[-1] + piece
            if lines[-1] and _length(longer) > width:
                lines.append(piece)
            else:
                lines[-1] = longer
    return lines


def _columns(table: Table) -> list[_Column]:
    return list(map(_Column, table.columns, zip(*table.cells, strict=True), table.is_numeric))


def _spare_characters(columns: list[_Column]) -> float:
    """Return how many characters of a line are left with all columns at their narrowest, and their gaps."""
    return MAX_LINE_CHARACTERS - sum(column.min_characters for column in columns) - 1.5 * (len(columns) - 1)


def _split_by_columns(table: Table) -> list[Table]:
    """Split a table that is too wide for the line into parts that each repeat its key columns.

    The key columns are the leading ones, up to the last of them that holds text, such as a method's name.
    """
    leading = table.is_numeric[:MAX_KEY_COLUMNS]
    n_keys = max((n + 1 for n, is_numeric in enumerate(leading) if not is_numeric), default=1)
    keys, values = table.columns[:n_keys], table.columns[n_keys:]
    if len(values) < 2 or _spare_characters(_columns(table)) >= 0:
        return [table]
    halves = values[: len(values) // 2], values[len(values) // 2 :]
    return [part for half in halves for part in _split_by_columns(table.with_columns(keys + half))]


def _count_lines(table: Table) -> float:
    """Return roughly how many lines the rows take, with the half line that separates rows that wrap."""
    columns = _columns(table)
    wrapping = [n for n, column in enumerate(columns) if column.wraps]
    if not wrapping:
        return len(table.cells)
    share = max(_spare_characters(columns), 0) / len(wrapping)
    n_lines = 0.0
    for cells in table.cells:
        heights = [math.ceil(_length(cells[n]) / (columns[n].min_characters + share)) for n in wrapping]
        n_lines += max(1, *heights) + 0.5
    return n_lines


def _column_types(columns: list[_Column], wrapping_type: str) -> str:
    """Return the column specification of a tabular, with `wrapping_type` for the columns that wrap."""
    types = [rf">{{\raggedright}}{wrapping_type}" if column.wraps else column.alignment for column in columns]
    return f"{{@{{}}{''.join(types)}@{{}}}}"


def _define_contents(table: Table, columns: list[_Column]) -> list[str]:
    r"""Return the lines that define \fewfacehead and \fewfacerows, so that LaTeX can set them repeatedly."""
    headings = " & ".join(column.heading() for column in columns)
    lines = [rf"\def\fewfacehead{{\toprule {headings} \tabularnewline\midrule}}%", r"\def\fewfacerows{%"]
    bold_cells, group_starts = table.bold_cells, table.group_starts
    for row, cells in enumerate(table.cells):
        if row in group_starts:
            lines.append(r"\midrule")
        elif row > 0 and any(column.wraps for column in columns):
            lines.append(r"\addlinespace")
        texts = []
        for column, cell in enumerate(cells):
            text = re.sub("^-", "$-$", cell) if NUMBER.fullmatch(cell) else escape(cell)
            texts.append(rf"\textbf{{{text}}}" if (row, column) in bold_cells else text)
        lines.append(" & ".join(texts) + r" \tabularnewline")
    return [*lines, "}%"]


def _pick_font(columns: list[_Column]) -> str:
    """Return the LaTeX that selects the largest font in which the table fits the line.

    It tries each size with the wrapping columns at their least width, and leaves the last trial in box 0.
    The last resort, for a line full of capitals, is sans serif, which is much narrower at the smallest size.
    """
    trial = rf"\begin{{tabular}}{_column_types(columns, 'p{8em}')}\fewfacehead\fewfacerows\end{{tabular}}"
    return (
        rf"\setlength{{\tabcolsep}}{{3pt}}\def\fewfacetry{{\sbox0{{{trial}}}}}\small\fewfacetry"
        "\n"
        r"\def\fewfaceshrink#1{\ifdim\wd0>\linewidth#1\expandafter\fewfacetry\fi}%"
        "\n"
        r"\fewfaceshrink\footnotesize\fewfaceshrink\scriptsize\fewfaceshrink\tiny\fewfaceshrink\sffamily"
    )


def _tabular(columns: list[_Column]) -> str:
    """Return a tabular or, if some columns wrap, a tabularx in which they share the rest of the line."""
    contents = r"\fewfacehead\fewfacerows\bottomrule"
    if any(column.wraps for column in columns):
        return rf"\begin{{tabularx}}{{\linewidth}}{_column_types(columns, 'X')}{contents}\end{{tabularx}}"
    return rf"\begin{{tabular}}{_column_types(columns, '')}{contents}\end{{tabular}}"


def _float(table: Table, caption: str) -> list[str]:
    """Return the lines of a table that fits on one page. It spans both columns of a two-column paper."""
    columns = _columns(table)
    return [
        r"\fewfaceiftoplevel{\begin{table*}[tp]\centering",
        rf"{caption}\par\smallskip}}{{}}%",
        "{%",
        *_define_contents(table, columns),
        _pick_font(columns),
        f"{_tabular(columns)}}}%",
        r"\fewfaceiftoplevel{\end{table*}}{}%",
    ]


def _longtable(table: Table, caption: str) -> list[str]:
    """Return the lines of a table that runs over several pages, and repeats its headings on each.

    A longtable has no X columns, so its wrapping columns share what the font's trial left of the line. It
    cannot be set in two columns either, so a two-column paper changes to one column around it.
    """
    columns = _columns(table)
    n_wrapping = max(sum(column.wraps for column in columns), 1)
    return [
        r"\fewfaceiftoplevel{\par\let\fewfacerestore\relax",
        r"\csname if@twocolumn\endcsname\let\fewfacerestore\twocolumn\onecolumn\fi}{}%",
        "{%",
        *_define_contents(table, columns),
        _pick_font(columns),
        rf"\fewfaceiftoplevel{{\edef\fewfacewidth{{\the\dimexpr8em+(\linewidth-\wd0-1pt)/{n_wrapping}}}%",
        r"\setlength{\LTcapwidth}{\linewidth}%",
        r"\begin{longtable}" + _column_types(columns, r"p{\fewfacewidth}"),
        rf"{caption}\tabularnewline",
        r"\fewfacehead\endfirsthead\fewfacehead\endhead\bottomrule\endfoot",
        r"\fewfacerows\end{longtable}}%",
        f"{{{_tabular(columns)}}}}}%",
        r"\fewfaceiftoplevel{\fewfacerestore}{}%",
    ]


def to_latex(table: Table) -> str:
    r"""Return a file for \input: a float or a longtable, with a caption and the label ``tab:NAME``.

    A table that is too wide continues in further parts under the same number. Inside the user's own float or
    box, the file gives only the tabulars.
    """
    parts = _split_by_columns(table)
    is_long = any(_count_lines(part) > MAX_FLOAT_LINES for part in parts)
    write_part = _longtable if is_long else _float
    lines = [
        r"% Needs \usepackage{booktabs,longtable,tabularx}.",
        "% Inside your own table or a box, this file gives the tabular alone.",
        r"\ifnum0\ifinner1\fi\ifcsname @captype\endcsname1\fi>0",
        r"\long\def\fewfaceiftoplevel#1#2{#2}\else\long\def\fewfaceiftoplevel#1#2{#1}\fi%",
        *write_part(parts[0], rf"\caption{{{escape(table.caption)}}}\label{{tab:{table.name}}}"),
    ]
    continued = rf"\tablename~\ref{{tab:{table.name}}}, continued."
    for part in parts[1:]:
        lines.append(r"\ifinner\else\par\fi%")
        if is_long:  # Every longtable takes a table number, even without a caption.
            lines.append(r"\fewfaceiftoplevel{\addtocounter{table}{-1}}{}%")
            lines += _longtable(part, rf"\caption*{{{continued}}}")
        else:
            lines += _float(part, continued)
    return "\n".join(lines) + "\n"
