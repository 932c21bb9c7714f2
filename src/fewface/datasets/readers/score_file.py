"""Reading the scores of any system: a table with a row for each comparison, or PyEER's lists."""

import re
from array import array
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.names import typed_name
from fewface.datasets.readers.pair_file import ANSWERS, SAME, refuse_pickle
from fewface.datasets.readers.tables import HEADER_ROWS, Row, heading, tables_in
from fewface.errors import InputError

MAX_COMPARISONS = 5_000_000
MAX_BYTES = 1_000_000_000
SIDES = ("bio_ref", "probe")
FIELDS = ("subject_id", "key", "template_id", "fold", "tags", "no_face")  # bob's first three, then ours
_SCORE = ("score", "scores", "similarity", "distance", "distances")
_ALIASES = {"biorefreferenceid": "bioreftemplateid", "probereferenceid": "probetemplateid"}  # of older bob
_MISSING = {"", "na", "n/a", "#n/a", "none", "null"}
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(inf|nan)", re.IGNORECASE)
_GROUPED = r"[-+]?[1-9]\d{0,2}(,\d{3})+"


class Column(NamedTuple):
    """Each row's text, as a position in `values`."""

    codes: NDArray[np.int64]
    values: list[str]


class ScoreTable(NamedTuple):
    """`columns` are those of `SIDES` and `FIELDS` that the file has, or `same`. A plain list has none."""

    scores: NDArray[np.float64]  # NaN where a comparison failed
    columns: dict[str, Column]
    says_distance: bool = False


def read_scores(path: Path, further: Collection[str] = ()) -> ScoreTable:
    """`further` are fields to read besides `FIELDS`."""
    refuse_pickle(path)
    wanted = {heading(f"{side}_{name}"): f"{side}_{name}" for side in SIDES for name in (*FIELDS, *further)}
    wanted |= dict.fromkeys(SAME, "same") | dict.fromkeys(_SCORE, "score") | {"fold": "fold"}
    with tables_in(path, limit=MAX_BYTES) as tables:
        for rows in tables:
            for _, header in islice(rows, HEADER_ROWS):
                names = [wanted.get(_ALIASES.get(own, own), "") for own in map(heading, header)]
                if "score" in names and ("same" in names or {f"{s}_subject_id" for s in SIDES} <= {*names}):
                    return _table(rows, header, names, path)
    with tables_in(path, ";", MAX_BYTES) as tables:
        for rows in tables:
            if (scores := _list(rows, path)) is not None:
                return ScoreTable(scores, {})
    raise InputError(
        f"{path} holds no scores. Give a table with the columns probe_subject_id, bio_ref_subject_id and "
        "score, or PyEER's two lists of genuine and impostor scores, with one a line."
    )


def _table(rows: Iterator[Row], header: list[str], names: list[str], path: Path) -> ScoreTable:
    if twice := [own for own in names if own and own != "same" and names.count(own) > 1]:
        raise InputError(f"{path} has two columns for {twice[0]!r}. Remove or rename one.")
    by_person = {f"{side}_subject_id" for side in SIDES} <= {*names}
    needed = [
        i for i, name in enumerate(names) if (name.endswith("_subject_id") if by_person else name == "same")
    ]
    kept = {name: names.index(name) for name in names if name and name not in ("score", "same" * by_person)}
    seen: dict[str, dict[str, int]] = {name: {} for name in kept}
    codes, at = {name: array("q") for name in kept}, names.index("score")
    width, workbook = max(i for i, cell in enumerate(header) if cell) + 1, path.suffix.lower() == ".xlsx"
    readers = [(i, seen[name], codes[name].append) for name, i in kept.items()]

    def cells() -> Iterator[tuple[int, str]]:
        for number, row in rows:
            if not any(row) or row[:width] == header[:width]:
                continue
            if not workbook and (len(row) <= at or any(row[width:])):
                raise InputError(
                    f"{path}, row {number}: there are {len(row)} cells under {width} headings. Is the "
                    "file cut short, or a decimal comma without quotes?"
                )
            row += [""] * (width - len(row))
            for i in needed:
                if not row[i]:
                    raise InputError(f"{path}, row {number}: {header[i]} is empty.")
            for i, known, append in readers:
                append(known.setdefault(row[i], len(known)))
            yield number, row[at]

    scores = _numbers(cells(), path)
    columns = {name: _tidied(codes[name], seen[name], name) for name in kept}
    if "same" in columns and (odd := {value.lower() for value in columns["same"].values} - ANSWERS.keys()):
        raise InputError(f"{path}: {min(odd)!r} does not say whether a pair is genuine. Write 1 or 0.")
    return ScoreTable(scores, columns, heading(header[at]).startswith("distance"))


def _tidied(codes: Iterable[int], texts: Iterable[str], name: str) -> Column:
    """Values in sorted order, without what differs only by the way in which a file was saved."""
    plain = [re.sub(r"^'(?=[=+\-@])|^(\d+)\.0$", r"\1", typed_name(text)) for text in texts]
    plain = [text.replace("\\", "/") for text in plain] if name.endswith(("_key", "_template_id")) else plain
    position = {value: i for i, value in enumerate(sorted(set(plain)))}
    return Column(np.array([position[value] for value in plain], np.int64)[np.asarray(codes)], list(position))


def _list(rows: Iterator[Row], path: Path) -> NDArray[np.float64] | None:
    """As in PyEER, the score is a line's last word. The first lines may be a title."""
    lines = ((n, own) for n, row in rows if (own := " ".join(row).rstrip(", ").split()) and own[0][0] != "#")
    top = list(islice(lines, HEADER_ROWS))

    def is_title(line: Row) -> bool:
        is_score = _NUMBER.fullmatch(line[1][-1]) or line[1][-1].lower() in _MISSING
        return not is_score or len(line[1]) > len(top[-1][1]) == 1

    if not (scored := list(dropwhile(is_title, top))):
        return None
    return _numbers(((number, words[-1]) for number, words in chain(scored, lines)), path)


def _numbers(cells: Iterable[tuple[int, str]], path: Path) -> NDArray[np.float64]:
    """Numbers with a decimal point or a decimal comma, whichever the file as a whole shows."""
    values, commas, pointed = array("d"), {}, False
    for number, text in cells:
        if len(values) == MAX_COMPARISONS:
            raise InputError(f"{path} has more than the limit of {MAX_COMPARISONS:,} scores.")
        try:
            values.append(float(text.replace("−", "-")))
            pointed = pointed or "." in text
        except ValueError:
            if text.lower() not in _MISSING:
                if not _NUMBER.fullmatch(text):
                    raise InputError(f"{path}, row {number}: {text[:40]!r} is not a number.") from None
                commas[len(values)] = number, text.replace("−", "-")
            values.append(np.nan)
    if not values:
        raise InputError(f"{path} has a header, and no scores under it.")
    scores = np.array(values)
    if commas:
        scores[list(commas)] = list(_with_commas(list(commas.values()), pointed, path))
    return scores


def _with_commas(cells: list[tuple[int, str]], pointed: bool, path: Path) -> Iterator[float]:
    """If any number is `pointed`, commas can only part thousands."""
    pointed = pointed or any(re.fullmatch(rf"{_GROUPED}\.\d*", text) for _, text in cells)
    if not pointed and all(re.fullmatch(_GROUPED, text) for _, text in cells):
        number, text = cells[0]
        raise InputError(f"{path}, row {number}: {text!r} may have a decimal comma or thousands. Use points.")
    form = rf"{_GROUPED}(\.\d*)?" if pointed else r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?"
    for number, text in cells:
        if not re.fullmatch(form, text):
            raise InputError(f"{path}, row {number}: {text!r} is not written as the other numbers are.")
        yield float(text.replace(",", "") if pointed else text.replace(".", "").replace(",", "."))
