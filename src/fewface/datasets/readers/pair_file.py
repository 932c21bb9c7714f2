"""A list of pairs of photos: in LFW's format, or a table of two paths."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from fewface.datasets.listing.names import typed_name
from fewface.datasets.listing.records import Listing
from fewface.datasets.readers.tables import HEADER_ROWS, MAX_ROWS, SEPARATORS, Row, heading, tables_in
from fewface.errors import InputError
from fewface.text import some

OWN = "pairs.txt"  # the name of a benchmark's own list
_PATH = re.compile(r"(file|image|img|photo|path|name)+[12ab]|first|second|left|right|reference|probe|[ab]")
_PICTURE = re.compile(r"\w\.(jpe?g|png|p[bgp]m|bmp|gif|tiff?|webp|hei[cf]|avif)$", re.IGNORECASE)
SAME = ("same", "issame", "sameperson", "genuine", "match", "label")
ANSWERS = dict.fromkeys(["1", "true", "yes", "same", "genuine"], True) | dict.fromkeys(
    ["0", "-1", "false", "no", "different", "impostor"], False
)
_FORMATS = (
    "Give LFW's format ('name 1 2' for one person, 'name 1 other 1' for two), or a table like this:\n"
    "  path1,path2\n  ada/1.jpg,ada/2.jpg\n  ada/1.jpg,alan/1.jpg"
)


class Pair(NamedTuple):
    """Two positions in a listing. Without folds, every `fold` is -1."""

    first: int
    second: int
    fold: int = -1


class _Line(NamedTuple):
    number: int
    photos: tuple[str, str]
    fold: str = ""
    same: str = ""


def read_pairs(name: str, folder: Path, listing: Listing) -> list[Pair]:
    """The pairs of a file in `folder`, or else of the dataset's own file of that name."""
    home = listing.location if listing.location.is_dir() else listing.location.parent
    given = Path(name.replace("\\", "/")).expanduser()
    if name == OWN and listing.pairs and not (folder / given).is_file():
        return _own_pairs(listing)
    path = next((place / given for place in (folder, home) if (place / given).is_file()), None)
    if path is None:
        raise InputError(f"there is no file {folder / given}. Give `all`, or a file of pairs.")
    refuse_pickle(path)
    photos = _Photos(listing, home, path.parent)
    with tables_in(path, f"{SEPARATORS} ") as tables:
        for rows in tables:
            if lines := _lines(rows, photos, str(path)):
                return _resolved(lines, photos, str(path))
    raise InputError(f"{path} lists no pair of this dataset's photos. {_FORMATS}")


def refuse_pickle(path: Path) -> None:
    if path.suffix.lower() in (".bin", ".pkl", ".pickle"):
        raise InputError(
            f"{path} is a pickle, which could run any code, so it is never loaded. Give a CSV file."
        )


def lfw_photos(text: str) -> set[str]:
    """The photos that a list in LFW's format names, without their suffixes."""
    return {photo for line in _own_lines(text) for photo in line.photos}


def is_official(pairs: list[list[int]], listing: Listing) -> bool:
    """Whether these are exactly the pairs and folds of a benchmark's own list."""
    with suppress(InputError):  # the copy lacks some of its photos
        return bool(listing.pairs) and list(map(list, _own_pairs(listing))) == pairs
    return False


def _own_lines(text: str) -> Iterator[_Line]:
    return _lfw_lines(enumerate(map(str.split, text.splitlines()), 1), OWN)


def _own_pairs(listing: Listing) -> list[Pair]:
    return _resolved(_own_lines(listing.pairs), _Photos(listing, Path(), Path()), OWN)


class _Photos:
    """Finds a photo by its path from the dataset or from the list, or by an end of it that is unique."""

    def __init__(self, listing: Listing, home: Path, beside: Path) -> None:
        self.records, self._home, self._beside = listing.records, home, beside
        self._named = {typed_name(record.name): i for i, record in enumerate(self.records)}
        self._ending: dict[str, set[int]] = defaultdict(set)
        for name, i in self._named.items():
            for parts in (name.split("/"), posixpath.splitext(name)[0].split("/")):
                for start in range(len(parts)):
                    self._ending["/".join(parts[start:])].add(i)

    def matching(self, path: str) -> set[int]:
        path = posixpath.normpath(typed_name(path).replace("\\", "/"))
        if path in self._named:
            return {self._named[path]}
        if (inside := os.path.relpath(self._beside / path, self._home)) in self._named:
            return {self._named[inside]}
        longer = (path[found.end() :] for found in re.finditer("/", path))  # as on another machine
        whole = next(({self._named[end]} for end in longer if end in self._named and "/" in end), set())
        return self._ending.get(path) or whole


def _lfw_pair(cells: list[str]) -> tuple[str, str] | None:
    cells = [*cells[:2], cells[0], cells[2]] if len(cells) == 3 else cells
    if len(cells) != 4 or not all(re.fullmatch(r"\d{1,9}", n) for n in cells[1::2]):
        return None
    a, b = (f"{name}/{name}_{int(n):04d}" for name, n in (cells[:2], cells[2:]))
    return a, b


def _lfw_lines(rows: Iterable[Row], where: str) -> Iterator[_Line]:
    """A first row of two numbers gives the folds, and the pairs of each kind in one."""
    n_folds = each = count = 0
    for number, row in rows:
        cells = list(filter(None, row))
        if not count and len(cells) < 3 and all(re.fullmatch(r"\d{1,9}", cell) for cell in cells):
            n_folds, each = map(int, ["1", *cells][-2:]) if cells else (n_folds, each)
        elif photos := _lfw_pair(cells):
            yield _Line(number, photos, str(count // (2 * each)) if n_folds > 1 and each else "")
            count += 1
        elif count and cells:
            raise InputError(f"{where}, row {number}: this is not 'name 1 2' or 'name 1 other 1'.")
    if each and count != 2 * each * n_folds:
        raise InputError(f"{where} starts by announcing {2 * each * n_folds:,} pairs, and lists {count:,}.")


def _lines(rows: Iterator[Row], photos: _Photos, where: str) -> Iterator[_Line] | None:
    """The pairs, if some row near the top is a header or a pair as this separator parts it."""
    above: list[Row] = []
    for number, row in islice(rows, HEADER_ROWS):
        names, previous = list(map(heading, row)), list(map(heading, above[-1][1])) if above else []
        above.append((number, row))
        if _lfw_pair(list(filter(None, row))) and not re.search(r"[/\\]", "".join(row)):
            return _lfw_lines(chain(above, rows), where)
        if len(headed := [i for i, name in enumerate(names) if _PATH.fullmatch(name)]) == 2:
            headed.sort(key=lambda i: names[i].endswith(("2", "b", "second", "right", "probe")))
            return _table_lines(rows, headed, names)
        paths = [i for i, cell in enumerate(row) if _PICTURE.search(cell)]
        if len(paths := paths or [i for i, cell in enumerate(row) if cell and photos.matching(cell)]) == 2:
            return _table_lines(chain(above[-1:], rows), paths, previous)
        if paths and sum(map(bool, row)) > 1:
            raise InputError(f"{where}, row {number}: this does not name two photos. {_FORMATS}")
    return None


def _table_lines(rows: Iterable[Row], paths: list[int], headings: list[str]) -> Iterator[_Line]:
    more = (
        next((headings.index(name) for name in own if name in headings), None) for own in (["fold"], SAME)
    )
    columns = [*paths, *more]
    for number, row in rows:
        a, b, fold, same = (row[i] if i is not None and i < len(row) else "" for i in columns)
        if (a or b or fold) and not all(_PATH.fullmatch(heading(cell)) for cell in (a, b)):
            yield _Line(number, (a, b), fold, same)


def _resolved(lines: Iterable[_Line], photos: _Photos, where: str) -> list[Pair]:
    pairs: list[Pair] = []
    problems: list[str] = []
    folds: dict[str, int] = {}
    for line in lines:
        if len(pairs) + len(problems) >= MAX_ROWS:
            raise InputError(f"{where} has more than the limit of {MAX_ROWS:,} pairs.")
        found = list(map(photos.matching, line.photos))
        if problem := _problem(line, found, photos):
            problems.append(f"row {line.number}: {problem}")
        else:
            pairs.append(Pair(min(found[0]), min(found[1]), folds.setdefault(line.fold, len(folds))))
    if problems:
        raise InputError(f"{where} has rows that cannot be used:\n  " + some(problems, separator="\n  "))
    if "" in folds and len(folds) > 1:
        raise InputError(f"{where} gives only some of its pairs a fold. Give it to all, or to none.")
    return pairs if len(folds) > 1 else [pair._replace(fold=-1) for pair in pairs]


def _problem(line: _Line, found: list[set[int]], photos: _Photos) -> str:
    for name, own in zip(line.photos, found, strict=True):
        if len(own) > 1:
            return f"{len(own):,} photos end in {name!r}. Give more of its path."
        if not own:
            return f"the dataset has no photo {name!r}."
    if found[0] == found[1]:
        return "a photo is paired with itself."
    a, b = (photos.records[min(own)].person for own in found)
    if ANSWERS.get(line.same.lower(), a == b) != (a == b):
        return f"it says {line.same!r}, but the dataset has these photos as {a!r} and {b!r}."
    return ""
