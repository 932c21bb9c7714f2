"""Reading one file of scores: a table with a header, or a list whose lines end in a score."""

import re
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, count, dropwhile
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewface.datasets.listing.names import strict_name_key
from fewface.datasets.readers.pair_file import GENUINE_HEADINGS, IS_GENUINE_BY_WORD
from fewface.datasets.readers.tables import (
    SEPARATORS,
    WHITESPACE,
    Row,
    TableFormat,
    is_workbook,
    normalize_heading,
    read_table,
    top_rows,
)
from fewface.errors import InputError

# Safety limits, which docs/score-formats.md states.
MAX_COMPARISONS = 5_000_000
MAX_BYTES = 1_000_000_000

# In the CSV format of the bob toolkit, a column's name is a side and a field, as in "probe_subject_id".
SCORE_FILE_SIDES = ("bio_ref", "probe")
# fewface adds the last three.
FIELDS = ("subject_id", "key", "template_id", "reference_id", "attack_type", "fold", "tags", "no_face")
# The headings of a column of scores, and whether they say that lower is more alike.
_IS_DISTANCE_BY_HEADING = {
    "score": None,
    "scores": None,
    "similarity": False,
    "distance": True,
    "distances": True,
}
_MAX_LIST_COLUMNS = 4  # Before the score. No format without a header has more.
_ROWS_PER_BLOCK = 500  # A table's texts are encoded in blocks, which is faster than cell by cell.
_MISSING_SCORES = {"", "na", "n/a", "#n/a", "none", "null"}
# The attack types, as `normalize_heading` gives them, of a probe that is no spoof.
_NO_ATTACK = {
    "",
    "na",
    "nan",
    "none",
    "null",
    "0",
    "false",
    "no",
    "bonafide",
    "real",
    "live",
    "licit",
    "genuine",
}
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(inf|nan)", re.IGNORECASE)
_THOUSANDS_COMMAS = r"[-+]?[1-9]\d{0,2}(,\d{3})+"  # As in 1,234,567.
_DECIMAL_COMMA = r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?"  # As in 0,5 or 1.234,5.


class CategoricalColumn(NamedTuple):
    """A column of texts, stored as integer codes."""

    codes: NDArray[np.int64]  # Each row's position in `values`.
    values: list[str]  # The distinct texts, sorted.

    @classmethod
    def of(cls, codes: ArrayLike, texts: list[str]) -> "CategoricalColumn":
        """Return the column whose rows are ``texts[code]``. The texts may repeat, or be in no row."""
        used, inverse = np.unique(codes, return_inverse=True)
        used_texts = [texts[code] for code in used.tolist()]
        positions = {text: position for position, text in enumerate(sorted(set(used_texts)))}
        return cls(np.array([positions[text] for text in used_texts], np.int64)[inverse], list(positions))


class ScoreTable(NamedTuple):
    """Comparisons whose columns have known meanings."""

    scores: NDArray[np.float64]  # One for each comparison, and NaN where it failed.
    columns: dict[str, CategoricalColumn]  # Those of "SIDE_FIELD", "fold" and "same" that it has.
    are_distances: bool | None = None  # Whether lower is more alike, if the scores' heading says.

    def select_rows(self, mask: NDArray[np.bool_]) -> "ScoreTable":
        """Return the table of some comparisons."""
        columns = {name: CategoricalColumn.of(c.codes[mask], c.values) for name, c in self.columns.items()}
        return ScoreTable(self.scores[mask], columns, self.are_distances)


class ScoreList(NamedTuple):
    """The contents of a file without a header."""

    scores: NDArray[np.float64]
    columns: list[CategoricalColumn]  # The words before the score, if all lines have equally few.
    uneven_row: int | None  # The first row that has more or fewer words than those above it.
    has_unknown_header: bool  # Whether a title has a word for each column, which may mean something else.


def shared_codes(columns: list[CategoricalColumn]) -> list[NDArray[np.int64]]:
    """Return each column as positions among all columns' sorted texts, so equal texts get equal codes."""
    texts = sorted({text for column in columns for text in column.values})
    code = {text: i for i, text in enumerate(texts)}
    return [np.array([code[text] for text in column.values])[column.codes] for column in columns]


def as_booleans(column: CategoricalColumn) -> NDArray[np.bool_]:
    """Mark the rows that hold a word such as 1 or "yes"."""
    return np.array([IS_GENUINE_BY_WORD.get(text.lower(), False) for text in column.values])[column.codes]


def mark_genuine(table: ScoreTable) -> NDArray[np.bool_]:
    """Mark the comparisons of a person with themselves."""
    if "same" in table.columns:
        return as_booleans(table.columns["same"])
    return np.equal(*shared_codes([table.columns[f"{side}_subject_id"] for side in SCORE_FILE_SIDES]))


def mark_spoofs(table: ScoreTable) -> NDArray[np.bool_]:
    """Mark the comparisons whose probe has an attack type."""
    if (attack_types := table.columns.get("probe_attack_type")) is None:
        return np.zeros(len(table.scores), bool)
    return np.array(list(map(_is_attack, attack_types.values)))[attack_types.codes]


def _is_attack(attack_type: str) -> bool:
    return normalize_heading(attack_type) not in _NO_ATTACK


def read_scores(path: Path, extra_fields: Collection[str] = ()) -> ScoreTable | ScoreList:
    """Read a table of comparisons or, failing that, a list without a header.

    A table needs a column of scores, and either both sides' subjects or a column that says which pairs are
    genuine. `extra_fields` are read for each side in addition to `FIELDS`.
    """
    formats: list[TableFormat[ScoreTable | ScoreList]] = [
        TableFormat(partial(_parse_table, extra_fields=extra_fields, path=path)),
        # A comma is tried last as a separator, since it may be a decimal mark.
        TableFormat(partial(_parse_list, path=path), ";,"),
    ]
    contents = read_table(path, formats, MAX_BYTES)
    if contents is None:
        raise InputError(
            f"{path} holds no scores. Give a table with the columns probe_subject_id, bio_ref_subject_id and "
            "score, or one of bob's or PyEER's files, whose lines end in a score. PyEER's true pairs go "
            "after --true-pairs."
        )
    return contents


def read_true_pairs(path: Path) -> list[CategoricalColumn] | None:
    """Return the queries and the templates of PyEER's true pairs, or None unless a file has two columns."""

    def parse(rows: Iterator[Row]) -> list[CategoricalColumn] | None:
        encoders = [_ColumnEncoder(), _ColumnEncoder()]
        for _, row in rows:
            cells = list(filter(None, row))
            if not cells or cells[0].startswith("#"):
                continue
            if len(cells) != 2:
                return None
            if len(encoders[0].codes) == MAX_COMPARISONS:
                raise InputError(f"{path} has more than the limit of {MAX_COMPARISONS:,} pairs.")
            for encoder, cell in zip(encoders, cells, strict=True):
                encoder.append(cell)
        return [encoder.column() for encoder in encoders] if encoders[0].codes else None

    return read_table(path, [TableFormat(parse, SEPARATORS + WHITESPACE)], MAX_BYTES)


class _ColumnEncoder:
    """Collects a column's texts as integer codes, since a file may have millions of rows."""

    def __init__(self) -> None:
        self.codes = array("q")
        self._code_by_text: dict[str, int] = defaultdict(count().__next__)

    def append(self, text: str) -> None:
        self.codes.append(self._code_by_text[text])

    def extend(self, texts: Iterable[str]) -> None:
        self.codes.fromlist(list(map(self._code_by_text.__getitem__, texts)))

    def column(self, holds_paths: bool = True) -> CategoricalColumn:
        """Return the column, in which texts that differ only by how they were saved are merged.

        This removes the apostrophe that keeps a spreadsheet from reading a formula, and the ".0" after an
        integer. In paths, backslashes become slashes.
        """
        texts = [
            re.sub(r"^'(?=[=+\-@])|^(-?\d+)\.0(?:0*e\+00)?$", r"\1", strict_name_key(text))
            for text in self._code_by_text
        ]
        if holds_paths:
            texts = [text.replace("\\", "/") for text in texts]
        return CategoricalColumn.of(np.asarray(self.codes), texts)


def _parse_table(rows: Iterator[Row], extra_fields: Collection[str], path: Path) -> ScoreTable | None:
    """Return the table under the first header of scores, or None if no row near the top is one."""
    side_columns = [f"{side}_{field}" for side in SCORE_FILE_SIDES for field in (*FIELDS, *extra_fields)]
    name_by_heading = {normalize_heading(name): name for name in side_columns}
    name_by_heading |= dict.fromkeys(GENUINE_HEADINGS, "same")
    name_by_heading |= dict.fromkeys(_IS_DISTANCE_BY_HEADING, "score")
    name_by_heading["fold"] = "fold"
    for _, header in top_rows(rows):
        names = [name_by_heading.get(normalize_heading(cell), "") for cell in header]
        # Older versions of bob call a template a reference, and have it stand for a missing subject.
        field = "_template_id" if "same" in names or _has_subjects(names) else "_subject_id"
        names = [name.replace("_reference_id", field) for name in names]
        if "score" in names and ("same" in names or _has_subjects(names)):
            return _read_rows(rows, header, names, path)
    return None


def _has_subjects(column_names: list[str]) -> bool:
    return all(f"{side}_subject_id" in column_names for side in SCORE_FILE_SIDES)


def _read_rows(rows: Iterator[Row], header: list[str], names: list[str], path: Path) -> ScoreTable:
    """Read the rows under a header. `names` has each column's standard name, or "" if it is ignored."""
    if repeated := [name for name in names if name and name != "same" and names.count(name) > 1]:
        raise InputError(f"{path} has two columns for {repeated[0]!r}. Remove or rename one.")
    if _has_subjects(names):  # The subjects say which pairs are genuine, so "same" is not needed.
        required = [index for index, name in enumerate(names) if name.endswith("_subject_id")]
        ignored = {"", "score", "same"}
    else:
        required = [index for index, name in enumerate(names) if name == "same"]
        ignored = {"", "score"}
    text_columns = {name: names.index(name) for name in names if name not in ignored}
    score_index = names.index("score")
    width = max(index for index, cell in enumerate(header) if cell) + 1
    headings = header[:width]
    has_exact_cells = is_workbook(path)
    attack_index = text_columns.get("probe_attack_type")
    encoders = {name: _ColumnEncoder() for name in text_columns}
    block: list[list[str]] = []

    def encode_block() -> None:
        for name, index in text_columns.items():
            encoders[name].extend(map(itemgetter(index), block))
        block.clear()

    def score_cells() -> Iterator[tuple[int, str]]:
        """Yield each row's number and score cell, and encode its other cells on the way."""
        for number, row in rows:
            if not any(row) or row[:width] == headings:
                continue
            if not has_exact_cells and (len(row) <= score_index or any(row[width:])):
                raise InputError(
                    f"{path}, row {number}: there are {len(row)} cells under {width} headings. Is the "
                    "file cut short, or does a number have a decimal comma without quotes?"
                )
            row += [""] * (width - len(row))
            for index in required:
                if not row[index] and (attack_index is None or not _is_attack(row[attack_index])):
                    raise InputError(f"{path}, row {number}: {header[index]} is empty.")
            block.append(row)
            if len(block) == _ROWS_PER_BLOCK:
                encode_block()
            yield number, row[score_index]
        encode_block()

    scores = _parse_scores(score_cells(), path)
    columns = {name: encoders[name].column(name.endswith(("_key", "_template_id"))) for name in encoders}
    table = ScoreTable(scores, columns, _IS_DISTANCE_BY_HEADING[normalize_heading(header[score_index])])
    if "same" in columns:
        words = CategoricalColumn.of(
            columns["same"].codes[~mark_spoofs(table)], columns["same"].values
        ).values
        unknown_words = {word.lower() for word in words} - IS_GENUINE_BY_WORD.keys()
        if unknown_words:
            raise InputError(
                f"{path}: {min(unknown_words)!r} does not say whether a pair is genuine. Write 1 or 0."
            )
    return table


def _parse_list(rows: Iterator[Row], path: Path) -> ScoreList | None:
    """Return the contents of a file without a header, or None if no line near the top ends in a score.

    As in PyEER, the score is a line's last word. Comments, and title lines at the top, are skipped.
    """
    split_lines = ((number, " ".join(row).replace(", ", " ").rstrip(", ").split()) for number, row in rows)
    lines = ((number, words) for number, words in split_lines if words and not words[0].startswith("#"))
    first_lines = list(top_rows(lines))

    def is_title(line: Row) -> bool:
        _, words = line
        _, later_words = first_lines[-1]
        if not _NUMBER.fullmatch(words[-1]) and words[-1].lower() not in _MISSING_SCORES:
            return True
        return len(words) > 1 and len(later_words) == 1  # Such as "Run 2" above lines of one number.

    first_scores = list(dropwhile(is_title, first_lines))
    if not first_scores:
        return None
    width = len(first_scores[0][1])
    encoders = [_ColumnEncoder() for _ in range(width - 1)] if width - 1 <= _MAX_LIST_COLUMNS else []
    has_unknown_header = any(len(words) == width for _, words in first_lines[: -len(first_scores)])
    uneven_row = None

    def score_cells() -> Iterator[tuple[int, str]]:
        """Yield each line's number and last word, and encode its other words on the way."""
        nonlocal uneven_row
        for number, words in chain(first_scores, lines):
            if len(words) != width and uneven_row is None:
                uneven_row = number
                encoders.clear()
            for encoder, word in zip(encoders, words, strict=False):
                encoder.append(word)
            yield number, words[-1]

    scores = _parse_scores(score_cells(), path)
    return ScoreList(scores, [encoder.column() for encoder in encoders], uneven_row, has_unknown_header)


def _parse_scores(cells: Iterable[tuple[int, str]], path: Path) -> NDArray[np.float64]:
    """Parse (row number, text) cells. The whole file decides whether a comma is a decimal mark."""
    values = array("d")
    cells_with_commas = {}  # By position in `values`.
    has_decimal_point = False
    for number, text in cells:
        if len(values) == MAX_COMPARISONS:
            raise InputError(f"{path} has more than the limit of {MAX_COMPARISONS:,} scores.")
        try:
            values.append(float(text.replace("−", "-")))
            has_decimal_point = has_decimal_point or "." in text
        except ValueError:
            if text.lower() not in _MISSING_SCORES:
                if not _NUMBER.fullmatch(text):
                    raise InputError(f"{path}, row {number}: {text[:40]!r} is not a number.") from None
                cells_with_commas[len(values)] = number, text.replace("−", "-")
            values.append(np.nan)
    if not values:
        raise InputError(f"{path} has a header, and no scores under it.")
    scores = np.array(values)
    if cells_with_commas:
        parsed = _parse_with_commas(list(cells_with_commas.values()), has_decimal_point, path)
        scores[list(cells_with_commas)] = list(parsed)
    return scores


def _parse_with_commas(cells: list[tuple[int, str]], has_decimal_point: bool, path: Path) -> Iterator[float]:
    """Yield the values of numbers with commas, or raise an error if they are ambiguous or inconsistent.

    If any number in the file has a decimal point, commas separate thousands. Otherwise they are decimal
    marks.
    """
    has_decimal_point = has_decimal_point or any(
        re.fullmatch(rf"{_THOUSANDS_COMMAS}\.\d*", text) for _, text in cells
    )
    if not has_decimal_point and all(re.fullmatch(_THOUSANDS_COMMAS, text) for _, text in cells):
        number, text = cells[0]
        raise InputError(
            f"{path}, row {number}: {text!r} may have a decimal comma or thousands separated by a comma. "
            "Write the scores with decimal points."
        )
    number_format = rf"{_THOUSANDS_COMMAS}(\.\d*)?" if has_decimal_point else _DECIMAL_COMMA
    for number, text in cells:
        if not re.fullmatch(number_format, text):
            raise InputError(f"{path}, row {number}: {text!r} is not written as the other numbers are.")
        yield float(text.replace(",", "") if has_decimal_point else text.replace(".", "").replace(",", "."))
