"""Tables for LaTeX. They need the booktabs package alone, and compile whatever their text is."""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from fewface.reporting.document import NUMBER, Table
from fewface.reporting.tables.formats import printable

TEXT_WIDTH = 345  # points, that of a plain article
PADDING = 3  # points on either side of a cell
SIZES = {"small": 9.25, "footnotesize": 8.5, "scriptsize": 8}  # points to an em
MAX_LINES = 40  # in one float
LONG_WORD = 14

_GREEK = re.findall(
    r"\w+",
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau "
    "upsilon phi chi psi omega",
)
_MATHS = (
    {chr(ord("α") + n): f"\\{name}" * (name != "o") or name for n, name in enumerate(_GREEK)}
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
_PLAIN = (
    {c: f"${command}$" for c, command in _MATHS.items()}
    | {c: f"{{\\{command}}}" for c, command in _LETTERS.items()}
    | {c: f"\\{c}" for c in "&%#_"}
    | {c: f"{{{c}}}" for c in "[]*"}  # which the end of the row before would take for its options
    | {"~": r"\~{}", "^": r"\^{}", "`": r"\`{}", '"': r"\texttt{\char34}", "\u00a0": "~", "…": r"\dots{}"}
    | {"–": "--", "—": "---", "‘": "{`}", "’": "'", "“": "{``}", "”": "''"}
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)


def _character(c: str) -> str | None:
    if c in _PLAIN or c.isascii():
        return _PLAIN.get(c, c)
    base, *marks = list(unicodedata.normalize("NFD", c))
    if not (base.isascii() and base.isalpha()):
        return None
    for mark in (mark for mark in marks if mark in _ACCENTS):
        base = f"\\{_ACCENTS[mark]}{{{base}}}"
    return base


def _pieces(text: str) -> list[list[str]]:
    """Each word, in the pieces between which a line may break."""
    words = printable(unicodedata.normalize("NFC", text)).split(" ")
    pieces = rf"[ -~]{{1,{LONG_WORD}}}?(?:[-_/.=]|$)|[ -~]{{1,8}}|."
    return [[w] if len(w) <= LONG_WORD and all(map(_character, w)) else re.findall(pieces, w) for w in words]


def escape(text: str) -> str:
    r"""A character that pdfLaTeX has no font for is given by its number there, and as it is in other engines.

    >>> print(escape("Zoë's 5% & λ"))
    Zo\"{e}'s 5\% \& $\lambda$
    """

    def piece(part: str) -> str:
        return "".join(
            _character(c) or f"\\ifdefined\\Umathchar {c}\\else{{[U+{ord(c):04X}]}}\\fi{{}}" for c in part
        )

    return " ".join(r"\allowbreak{}".join(map(piece, word)) for word in _pieces(text))


def _ems(text: str) -> float:
    """A little more than the width of some text."""
    narrow, wide = " .,:;'()[]!|fijlrt-", "mwMW%@+=<>×&#—…"
    return sum(
        5
        if not _character(c)
        else 0.36
        if c in narrow
        else 0.9
        if c in wide
        else 0.78
        if c.isupper()
        else 0.54
        for c in text
    )


def _layout(table: Table) -> tuple[str, NDArray[np.float64] | None]:
    """The size of the type, and each column's share of the line if the text must wrap."""
    columns = list(zip(table.columns, *table.cells, strict=True))
    bold, least = _boldness(table), _least(table)
    whole = bold * [max(map(_ems, column)) for column in columns]
    body = bold * [max(map(_ems, column[1:])) for column in columns]
    room = TEXT_WIDTH - 2 * PADDING * (len(columns) - 1)
    if whole.sum() * SIZES["small"] <= room:
        return "small", None
    modest = np.maximum(least, np.minimum(body, 9))  # short cells stay on one line
    size = next((size for size, em in SIZES.items() if modest.sum() * em <= room), "scriptsize")
    widths = least
    for wanted in (modest, np.maximum(modest, np.minimum(body, 5 * np.sqrt(body))), whole):
        spare, lack = max(0, room / SIZES[size] - widths.sum()), wanted - widths
        widths = widths + lack * min(1, spare / max(lack.sum(), 1e-9))
    return size, widths / max(widths.sum(), room / SIZES[size])


def _in_parts(table: Table) -> list[Table]:
    """A table with too many columns for the line, as several that each repeat the columns of names."""
    size, shares = _layout(table)
    n_names = max((n + 1 for n, flag in enumerate(table.numeric[:4]) if not flag), default=1)
    names, figures = table.columns[:n_names], table.columns[n_names:]
    room = (TEXT_WIDTH - 2 * PADDING * (len(table.columns) - 1)) / SIZES[size]
    if shares is None or len(figures) < 2 or (shares * room >= _least(table) - 1e-6).all():
        return [table]
    halves = figures[: len(figures) // 2], figures[len(figures) // 2 :]
    return [part for half in halves for part in _in_parts(table.only(names + half))]


def _least(table: Table) -> NDArray[np.float64]:
    """The ems of each column's widest piece."""
    columns = zip(table.columns, *table.cells, strict=True)
    widest = [
        max(_ems(p) for cell in set(own) for word in _pieces(cell) for p in word or [""]) for own in columns
    ]
    return _boldness(table) * widest


def _boldness(table: Table) -> NDArray[np.float64]:
    return np.array([1.15 if name in table.best + table.least else 1 for name in table.columns])


def _tabulars(table: Table) -> list[str]:
    """As many as it takes for each to fit a page."""
    size, shares = _layout(table)
    numeric, n, bold = table.numeric, len(table.columns), table.bold
    if shares is None:
        kinds, aligns = ["r" if flag else "l" for flag in numeric], [""] * n
    else:
        room = f"\\dimexpr(\\linewidth-{2 * PADDING * (n - 1)}pt)"
        kinds = [f"p{{{room}*{int(1000 * share)}/1000\\relax}}" for share in shares]
        aligns = [r"\raggedleft " if flag else r"\raggedright " for flag in numeric]

    def line(cells: list[str], row: int) -> str:
        texts = (re.sub("^-", "$-$", cell) if NUMBER.fullmatch(cell) else escape(cell) for cell in cells)
        marked = (f"\\textbf{{{text}}}" if (row, i) in bold else text for i, text in enumerate(texts))
        return " & ".join(map(str.__add__, aligns, marked)) + r" \tabularnewline"

    ems = np.inf if shares is None else shares * (TEXT_WIDTH - 2 * PADDING * (n - 1)) / SIZES[size]
    pages: list[list[str]] = []
    used, breaks, gap = np.inf, table.breaks, any(table.long)
    for row, cells in enumerate(table.cells):
        height = max(1, np.ceil(np.array([*map(_ems, cells)]) / ems).max()) + 0.5 * gap
        if (used := used + height) > MAX_LINES:
            pages.append([])
            used = height
        pages[-1] += [r"\midrule"] if row in breaks or not pages[-1] else [r"\addlinespace"] * gap
        pages[-1].append(line(cells, row))
    start = [
        f"{{\\{size}\\setlength{{\\tabcolsep}}{{{PADDING}pt}}%",
        f"\\begin{{tabular}}{{@{{}}{''.join(kinds)}@{{}}}}",
    ]
    head = [*start, r"\toprule", line(table.columns, -1)]
    return ["\n".join([*head, *page, r"\bottomrule", r"\end{tabular}}%"]) for page in pages]


def to_latex(table: Table) -> str:
    """A float with a caption and a label, or the bare ``tabular`` if it is read inside a float or box."""
    text = [
        r"% Needs \usepackage{booktabs}. Inside your own table or a box, this gives the tabular alone.",
        r"\ifnum0\ifinner1\fi\ifcsname @captype\endcsname1\fi>0",
        r"\long\def\fewfacefloat#1{}\else\long\def\fewfacefloat#1{#1}\fi%",
    ]
    tabulars = [tabular for part in _in_parts(table) for tabular in _tabulars(part)]
    for n, tabular in enumerate(tabulars):
        caption = f"\\caption{{{escape(table.caption)}}}\\label{{tab:{table.name}}}"
        if n:
            text.append(r"\ifinner\else\par\fi%")
            caption = f"\\tablename~\\ref{{tab:{table.name}}}, continued.\\par"
        text += [
            f"\\fewfacefloat{{\\begin{{table*}}[tp]\\centering\n{caption}\\smallskip}}%",
            tabular,
            r"\fewfacefloat{\end{table*}}%",
        ]
    return "\n".join(text) + "\n"
