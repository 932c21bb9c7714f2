"""Reading a list of pairs for verification: LFW's, CALFW's, or a table with two columns of paths."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from fewface.datasets.listing.names import strict_name_key
from fewface.datasets.listing.records import Listing
from fewface.datasets.readers.manifest_file import IMAGE_FILE_NAME
from fewface.datasets.readers.tables import (
    MAX_ROWS,
    SEPARATORS,
    WHITESPACE,
    Row,
    TableFormat,
    normalize_heading,
    read_table,
    split_lines,
    top_rows,
)
from fewface.errors import InputError
from fewface.text import join_truncated

BENCHMARK_PAIRS_FILE = "pairs.txt"  # The name of a built-in set's own list of pairs.
# The normalized heading of a column of photos, such as "path1" or "left".
_PHOTO_HEADING = re.compile(
    r"(file|image|img|photo|path|name)+[12ab]|first|second|left|right|reference|probe|[ab]"
)
# The headings of a column that says whether a pair is genuine, and the meaning of each word in that column.
GENUINE_HEADINGS = ("same", "issame", "sameperson", "genuine", "match", "label")
IS_GENUINE_BY_WORD = dict.fromkeys(["1", "true", "yes", "same", "genuine"], True) | dict.fromkeys(
    ["0", "-1", "false", "no", "different", "impostor"], False
)
_FORMAT_HINT = (
    "Give LFW's format ('name 1 2' for one person, 'name 1 other 1' for two), CALFW's (two lines of "
    "'photo flag' for each pair), or a table like this:\n"
    "  path1,path2\n  ada/1.jpg,ada/2.jpg\n  ada/1.jpg,alan/1.jpg"
)


class Pair(NamedTuple):
    """Two photos, as positions in a listing's records. `fold` counts from 0, or is -1 without folds."""

    first: int
    second: int
    fold: int = -1


class _ListedPair(NamedTuple):
    """A pair as the file writes it, before its photos are looked up."""

    number: int  # Of its row in the file.
    photos: tuple[str, str]
    fold: str = ""
    same: str = ""  # The word that says whether it is genuine, if the file has such a column.


def read_pairs(name: str, folder: Path, listing: Listing) -> list[Pair]:
    """Return the pairs in the file `name`, which is looked for in `folder` and then in the dataset's folder.

    ``pairs.txt`` means a built-in set's own list, unless `folder` has such a file.
    """
    dataset_folder = listing.location if listing.location.is_dir() else listing.location.parent
    given = Path(name.replace("\\", "/")).expanduser()
    if name == BENCHMARK_PAIRS_FILE and listing.pairs and not (folder / given).is_file():
        return _benchmark_pairs(listing)
    path = next((place / given for place in (folder, dataset_folder) if (place / given).is_file()), None)
    if path is None:
        raise InputError(f"there is no file {folder / given}. Give `all`, or a file of pairs.")
    index = _PhotoIndex(listing, dataset_folder, path.parent)

    def parse(rows: Iterator[Row]) -> list[Pair] | None:
        lines = _parse_table(rows, index, str(path))
        return None if lines is None else _resolve_pairs(lines, index, str(path))

    pairs = read_table(path, [TableFormat(parse, SEPARATORS + WHITESPACE)])
    if pairs is None:
        raise InputError(f"{path} lists no pair of this dataset's photos. {_FORMAT_HINT}")
    return pairs


def photos_in_lfw_pairs(text: str) -> set[str]:
    """Return the photos that a list in LFW's format names, without their suffixes."""
    return {photo for line in _parse_benchmark_list(text) for photo in line.photos}


def is_official_pair_list(pairs: list[list[int]], listing: Listing) -> bool:
    """Return whether these ``[first, second, fold]`` are exactly those of a built-in set's own list."""
    with suppress(InputError):  # This copy lacks some of the list's photos.
        return bool(listing.pairs) and list(map(list, _benchmark_pairs(listing))) == pairs
    return False


def _parse_benchmark_list(text: str) -> Iterator[_ListedPair]:
    return _parse_lfw_rows(split_lines(text.splitlines(), WHITESPACE), BENCHMARK_PAIRS_FILE)


def _benchmark_pairs(listing: Listing) -> list[Pair]:
    return _resolve_pairs(
        _parse_benchmark_list(listing.pairs), _PhotoIndex(listing, Path(), Path()), BENCHMARK_PAIRS_FILE
    )


class _PhotoIndex:
    """An index of a listing's photos, by their paths and by the endings of their paths."""

    def __init__(self, listing: Listing, dataset_folder: Path, list_folder: Path) -> None:
        self.records = listing.records
        self._dataset_folder = dataset_folder
        self._list_folder = list_folder
        self._by_name = {
            strict_name_key(record.name): position for position, record in enumerate(self.records)
        }
        self._by_ending: dict[str, set[int]] = defaultdict(set)
        for name, position in self._by_name.items():
            for parts in (name.split("/"), posixpath.splitext(name)[0].split("/")):
                for start in range(len(parts)):
                    self._by_ending["/".join(parts[start:])].add(position)

    def find(self, path: str) -> set[int]:
        """Return the positions of the photos that a path in a list of pairs may mean.

        It is tried as a path from the dataset, as one from the list's folder, and as an ending of photos'
        paths, with or without their suffix. Last, it may have extra folders in front, as from another
        machine.
        """
        path = posixpath.normpath(strict_name_key(path).replace("\\", "/"))
        if path in self._by_name:
            return {self._by_name[path]}
        from_dataset = os.path.relpath(self._list_folder / path, self._dataset_folder)
        if from_dataset in self._by_name:
            return {self._by_name[from_dataset]}
        if path in self._by_ending:
            return self._by_ending[path]
        for slash in re.finditer("/", path):
            ending = path[slash.end() :]
            if "/" in ending and ending in self._by_name:
                return {self._by_name[ending]}
        return set()


def _is_count(cell: str) -> bool:
    return bool(re.fullmatch(r"\d{1,9}", cell))


def _parse_lfw_pair(cells: list[str]) -> tuple[str, str] | None:
    """Return the two photos, without suffixes, of a row "name 1 2" or "name 1 other 1", or else None."""
    if len(cells) == 3:
        name, first_number, second_number = cells
        cells = [name, first_number, name, second_number]
    if len(cells) != 4 or not (_is_count(cells[1]) and _is_count(cells[3])):
        return None
    first, second = (f"{name}/{name}_{int(number):04d}" for name, number in (cells[:2], cells[2:]))
    return first, second


def _parse_lfw_rows(rows: Iterable[Row], file_name: str) -> Iterator[_ListedPair]:
    """Yield the pairs of a list in LFW's format.

    A header such as "10 300" gives the number of folds, and the number of genuine pairs in each, which is
    also that of impostor pairs. A header of one number gives only the latter, for a single fold.
    """
    n_folds = 0
    fold_size = 0
    n_pairs = 0
    for number, row in rows:
        cells = list(filter(None, row))
        if not cells:
            continue
        if n_pairs == 0 and len(cells) < 3 and all(map(_is_count, cells)):
            n_folds = int(cells[0]) if len(cells) == 2 else 1
            fold_size = 2 * int(cells[-1])
        elif photos := _parse_lfw_pair(cells):
            yield _ListedPair(number, photos, str(n_pairs // fold_size) if n_folds > 1 and fold_size else "")
            n_pairs += 1
        elif n_pairs:
            raise InputError(f"{file_name}, row {number}: this is not 'name 1 2' or 'name 1 other 1'.")
    if fold_size and n_pairs != fold_size * n_folds:
        raise InputError(
            f"{file_name} starts by announcing {fold_size * n_folds:,} pairs, and lists {n_pairs:,}."
        )


def _is_photo_with_flag(row: list[str]) -> bool:
    return len(row) > 1 and _is_count(row[1]) and not any(row[2:])


def _parse_two_line_pairs(rows: Iterator[Row], file_name: str) -> Iterator[_ListedPair]:
    """Yield the pairs of CALFW's and CPLFW's format: a row for each photo, whose flag is 0 for impostors."""
    rows = (row for row in rows if any(row[1]))
    for number, first in rows:
        second_number, second = next(rows, (0, []))
        if not second:
            raise InputError(f"{file_name}, row {number}: two rows make a pair, and this one is left over.")
        for row_number, row in ((number, first), (second_number, second)):
            if not _is_photo_with_flag(row):
                raise InputError(f"{file_name}, row {row_number}: this is not a photo and a flag.")
        is_genuine = int(first[1]) != 0
        if is_genuine != (int(second[1]) != 0):
            raise InputError(
                f"{file_name}, rows {number} and {second_number}: these make a pair, but only one has the "
                "flag 0. Is a row missing?"
            )
        yield _ListedPair(number, (first[0], second[0]), same="genuine" if is_genuine else "impostor")


def _parse_table(rows: Iterator[Row], index: _PhotoIndex, file_name: str) -> Iterator[_ListedPair] | None:
    """Recognize a table's format from its first header or pair, and return its pairs.

    Return None if no row near the top is either, as when the table was split at the wrong separator.
    """
    seen: list[Row] = []
    for number, row in top_rows(rows):
        previous_row = seen[-1][1] if seen else []
        seen.append((number, row))
        if _parse_lfw_pair(list(filter(None, row))) and not re.search(r"[/\\]", "".join(row)):
            return _parse_lfw_rows(chain(seen, rows), file_name)

        headings = list(map(normalize_heading, row))
        columns = [column for column, heading in enumerate(headings) if _PHOTO_HEADING.fullmatch(heading)]
        if len(columns) == 2:
            columns.sort(key=lambda column: headings[column].endswith(("2", "b", "second", "right", "probe")))
            return _parse_path_rows(rows, columns, headings)

        # Without known headings, the cells that name photos show the columns. The row above may be a header.
        columns = [column for column, cell in enumerate(row) if IMAGE_FILE_NAME.search(cell)]
        if not columns:
            columns = [column for column, cell in enumerate(row) if cell and index.find(cell)]
        if len(columns) == 2:
            return _parse_path_rows(
                chain([(number, row)], rows), columns, list(map(normalize_heading, previous_row))
            )
        if columns == [0] and _is_photo_with_flag(row):
            return _parse_two_line_pairs(chain([(number, row)], rows), file_name)
        if columns and sum(map(bool, row)) > 1:
            raise InputError(f"{file_name}, row {number}: this does not name two photos. {_FORMAT_HINT}")
    return None


def _find_column(headings: list[str], accepted: Iterable[str]) -> int | None:
    return next((headings.index(heading) for heading in accepted if heading in headings), None)


def _parse_path_rows(
    rows: Iterable[Row], photo_columns: list[int], headings: list[str]
) -> Iterator[_ListedPair]:
    """Yield the pairs of a table with two columns of photos. Repeats of the header are skipped."""
    columns = [*photo_columns, _find_column(headings, ["fold"]), _find_column(headings, GENUINE_HEADINGS)]
    for number, row in rows:
        first, second, fold, same = (
            row[column] if column is not None and column < len(row) else "" for column in columns
        )
        is_header = all(_PHOTO_HEADING.fullmatch(normalize_heading(cell)) for cell in (first, second))
        if (first or second or fold) and not is_header:
            yield _ListedPair(number, (first, second), fold, same)


def _resolve_pairs(lines: Iterable[_ListedPair], index: _PhotoIndex, file_name: str) -> list[Pair]:
    """Look up each pair's photos and number the folds, or raise one error that lists the invalid rows."""
    pairs: list[Pair] = []
    problems: list[str] = []
    folds: dict[str, int] = {}
    for line in lines:
        if len(pairs) + len(problems) >= MAX_ROWS:
            raise InputError(f"{file_name} has more than the limit of {MAX_ROWS:,} pairs.")
        matches = list(map(index.find, line.photos))
        if problem := _pair_problem(line, matches, index):
            problems.append(f"row {line.number}: {problem}")
        else:
            (first,), (second,) = matches
            pairs.append(Pair(first, second, folds.setdefault(line.fold, len(folds))))
    if problems:
        raise InputError(
            f"{file_name} has rows that cannot be used:\n  " + join_truncated(problems, separator="\n  ")
        )
    if "" in folds and len(folds) > 1:
        raise InputError(f"{file_name} gives only some of its pairs a fold. Give it to all, or to none.")
    return pairs if len(folds) > 1 else [pair._replace(fold=-1) for pair in pairs]


def _pair_problem(line: _ListedPair, matches: list[set[int]], index: _PhotoIndex) -> str:
    """Return why a pair cannot be used, or "". `matches` has the candidate positions of its two photos."""
    for name, positions in zip(line.photos, matches, strict=True):
        if len(positions) > 1:
            return f"{len(positions):,} photos end in {name!r}. Give more of its path."
        if not positions:
            return f"the dataset has no photo {name!r}."
    if matches[0] == matches[1]:
        return "a photo is paired with itself."
    first, second = (index.records[position].person for (position,) in matches)
    is_genuine = first == second
    if IS_GENUINE_BY_WORD.get(line.same.lower(), is_genuine) != is_genuine:
        return f"it says {line.same!r}, but the dataset has these photos as {first!r} and {second!r}."
    return ""
