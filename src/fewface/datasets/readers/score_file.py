"""Reading the scores of any system: a table with a row for each comparison, or PyEER's lists."""

import re
from array import array
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.names import strict_name_key
from fewface.datasets.readers.pair_file import GENUINE_HEADINGS, IS_GENUINE_BY_WORD, refuse_pickle
from fewface.datasets.readers.tables import MAX_HEADER_ROW, Row, normalize_heading, open_tables
from fewface.errors import InputError

# Safety limits, which docs/score-files.md states.
MAX_COMPARISONS = 5_000_000
MAX_BYTES = 1_000_000_000

# In the CSV format of the bob toolkit, a column's name is a side and a field, as in "probe_subject_id".
SCORE_FILE_SIDES = ("bio_ref", "probe")
FIELDS = ("subject_id", "key", "template_id", "fold", "tags", "no_face")  # fewface adds the last three.
_SCORE_HEADINGS = ("score", "scores", "similarity", "distance", "distances")
_OLD_BOB_HEADINGS = {"biorefreferenceid": "bioreftemplateid", "probereferenceid": "probetemplateid"}
_MISSING_SCORES = {"", "na", "n/a", "#n/a", "none", "null"}
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(inf|nan)", re.IGNORECASE)
_THOUSANDS_COMMAS = r"[-+]?[1-9]\d{0,2}(,\d{3})+"  # As in 1,234,567.
_DECIMAL_COMMA = r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?"  # As in 0,5 or 1.234,5.


class CategoricalColumn(NamedTuple):
    """A column of texts, stored as integer codes."""

    codes: NDArray[np.int64]  # Each row's position in `values`.
    values: list[str]  # The distinct texts, sorted.


class ScoreTable(NamedTuple):
    """The contents of a score file."""

    scores: NDArray[np.float64]  # One for each comparison, and NaN where it failed.
    columns: dict[
        str, CategoricalColumn
    ]  # Those of "SIDE_FIELD", "fold" and "same" that it has. A plain list has none.
    has_distance_heading: bool = (
        False  # Whether the scores are headed "distance", so that lower is more alike.
    )


def read_scores(path: Path, extra_fields: Collection[str] = ()) -> ScoreTable:
    """Read a table of comparisons or, failing that, a plain list of scores.

    A table needs a column of scores, and either both sides' subjects or a column that says which pairs are
    genuine. `extra_fields` are read for each side in addition to `FIELDS`.
    """
    refuse_pickle(path)
    side_columns = [f"{side}_{field}" for side in SCORE_FILE_SIDES for field in (*FIELDS, *extra_fields)]
    name_by_heading = {normalize_heading(name): name for name in side_columns}
    name_by_heading |= dict.fromkeys(GENUINE_HEADINGS, "same")
    name_by_heading |= dict.fromkeys(_SCORE_HEADINGS, "score")
    name_by_heading["fold"] = "fold"
    with open_tables(path, limit=MAX_BYTES) as tables:
        for rows in tables:
            for _, header in islice(rows, MAX_HEADER_ROW):
                headings = [
                    _OLD_BOB_HEADINGS.get(heading, heading) for heading in map(normalize_heading, header)
                ]
                names = [name_by_heading.get(heading, "") for heading in headings]
                if "score" in names and ("same" in names or _has_subjects(names)):
                    return _read_table(rows, header, names, path)
    with open_tables(path, ";", MAX_BYTES) as tables:
        for rows in tables:
            if (scores := _read_list(rows, path)) is not None:
                return ScoreTable(scores, {})
    raise InputError(
        f"{path} holds no scores. Give a table with the columns probe_subject_id, bio_ref_subject_id and "
        "score, or PyEER's two lists of genuine and impostor scores, with one score per line."
    )


def _has_subjects(column_names: list[str]) -> bool:
    return all(f"{side}_subject_id" in column_names for side in SCORE_FILE_SIDES)


def _read_table(rows: Iterator[Row], header: list[str], names: list[str], path: Path) -> ScoreTable:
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
    is_workbook = path.suffix.lower() == ".xlsx"

    # Texts are stored as integer codes while they are read, since a file may have millions of rows.
    code_by_text: dict[str, dict[str, int]] = {name: {} for name in text_columns}
    codes = {name: array("q") for name in text_columns}
    encoders = [(index, code_by_text[name], codes[name].append) for name, index in text_columns.items()]

    def score_cells() -> Iterator[tuple[int, str]]:
        """Yield each row's number and score cell, and encode its other cells on the way."""
        for number, row in rows:
            if not any(row) or row[:width] == header[:width]:
                continue
            if not is_workbook and (len(row) <= score_index or any(row[width:])):
                raise InputError(
                    f"{path}, row {number}: there are {len(row)} cells under {width} headings. Is the "
                    "file cut short, or does a number have a decimal comma without quotes?"
                )
            row += [""] * (width - len(row))
            for index in required:
                if not row[index]:
                    raise InputError(f"{path}, row {number}: {header[index]} is empty.")
            for index, known_codes, append_code in encoders:
                append_code(known_codes.setdefault(row[index], len(known_codes)))
            yield number, row[score_index]

    scores = _parse_scores(score_cells(), path)
    columns = {name: _normalize_column(codes[name], code_by_text[name], name) for name in text_columns}
    if "same" in columns:
        unknown_words = {value.lower() for value in columns["same"].values} - IS_GENUINE_BY_WORD.keys()
        if unknown_words:
            raise InputError(
                f"{path}: {min(unknown_words)!r} does not say whether a pair is genuine. Write 1 or 0."
            )
    return ScoreTable(scores, columns, normalize_heading(header[score_index]).startswith("distance"))


def _normalize_column(codes: Iterable[int], texts: Iterable[str], name: str) -> CategoricalColumn:
    """Return a column with sorted values, in which texts that differ only by how they were saved are merged.

    This removes the apostrophe that keeps a spreadsheet from reading a formula, and the ".0" after an
    integer. In file names, backslashes become slashes.
    """
    values = [re.sub(r"^'(?=[=+\-@])|^(\d+)\.0$", r"\1", strict_name_key(text)) for text in texts]
    if name.endswith(("_key", "_template_id")):
        values = [value.replace("\\", "/") for value in values]
    positions = {value: position for position, value in enumerate(sorted(set(values)))}
    new_codes = np.array([positions[value] for value in values], np.int64)
    return CategoricalColumn(new_codes[np.asarray(codes)], list(positions))


def _read_list(rows: Iterator[Row], path: Path) -> NDArray[np.float64] | None:
    """Return the scores of a plain list, or None if no line near the top has one.

    As in PyEER, the score is a line's last word. Comments, and title lines at the top, are skipped.
    """
    split_lines = ((number, " ".join(row).rstrip(", ").split()) for number, row in rows)
    lines = ((number, words) for number, words in split_lines if words and not words[0].startswith("#"))
    first_lines = list(islice(lines, MAX_HEADER_ROW))

    def is_title(line: Row) -> bool:
        _, words = line
        _, later_words = first_lines[-1]
        if not _NUMBER.fullmatch(words[-1]) and words[-1].lower() not in _MISSING_SCORES:
            return True
        return len(words) > 1 and len(later_words) == 1  # Such as "Run 2" above lines of one number.

    first_scores = list(dropwhile(is_title, first_lines))
    if not first_scores:
        return None
    return _parse_scores(((number, words[-1]) for number, words in chain(first_scores, lines)), path)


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
