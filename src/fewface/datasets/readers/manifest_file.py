"""Reading the tables that say who is who: a manifest of photos, or the labels of an .npy file's rows."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from fewface.datasets.readers.tables import (
    MAX_BYTES,
    MAX_COLUMNS,
    MAX_HEADER_ROW,
    MAX_ROWS,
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

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
IMAGE_FILE_NAME = re.compile(r"\w\.(jpe?g|png|p[bgp]m|bmp|gif|tiff?|webp|hei[cf]|avif)$", re.IGNORECASE)

# The accepted headings of each column, in order of preference and as `normalize_heading` gives them.
_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "photo", "imageid"),
    "person": ("person", "label", "subject", "identity", "name", "labels", "subjectid", "personid"),
    "role": ("role", "roles", "split"),
    "tags": ("tags", "tag"),
}
_LABEL_FILE_WORDS = {"labels", "label", "y", "gnd", "names", "identities"}


class ManifestRow(NamedTuple):
    """The cells of one row, which are empty for the columns that the table lacks."""

    number: int
    path: str
    person: str
    role: str
    tags: str
    surplus: str  # Any text beyond the last column, which shows that a value has an unquoted separator.


def read_manifest(path: Path) -> list[ManifestRow]:
    """Return the rows of a table with a header, or of a list of photos and people without one."""
    rows = read_table(path, _manifest_formats(path, required={"path", "person"}))
    if rows is None:
        raise InputError(
            f"{path} has no header row with the columns 'path' and 'person' in its first {MAX_HEADER_ROW:,} "
            f"rows and {MAX_COLUMNS} columns, and does not start with a line such as '000001.jpg 2880'. "
            "A manifest looks like this:\n"
            "  path,person,role,tags\n  ada/1.jpg,Ada Lovelace,gallery,\n"
            "  ada/2.jpg,Ada Lovelace,probe,glasses"
        )
    return rows


def read_labels(path: Path) -> list[ManifestRow]:
    """Return the rows of a manifest that needs no paths, or else of a list with a label on each line."""
    one_per_line = TableFormat(lambda rows: _read_rows(rows, {"person": 0}, 1, path), "\t")
    rows = read_table(path, [*_manifest_formats(path, required={"person"}), one_per_line]) or []
    for row in rows:
        if row.surplus:
            raise InputError(
                f"{path}, row {row.number}: {row.surplus!r} is under no heading. Give one label per line, or "
                "a table with the column 'person'."
            )
    return rows


def find_label_file(array_file: Path) -> Path:
    """Return the file beside an .npy file that holds its labels.

    One that is named after the array, as ``rows.txt``, ``rows-labels.txt``, or ``y_test.npy`` for
    ``X_test.npy``, is preferred to one that has only a name such as ``labels.txt``.
    """
    array_words = _words_in_name(array_file)
    # Its words, and those words without any one of them, such as "X" or "embeddings".
    stems = [array_words, *(array_words[:i] + array_words[i + 1 :] for i in range(len(array_words)))]
    named_after, general = [], []
    for path in sorted(array_file.parent.iterdir()):
        if path.suffix.lower() not in (*MANIFEST_SUFFIXES, ".npy") or path.name.startswith("."):
            continue
        if path == array_file or not path.is_file():
            continue
        words = _words_in_name(path)
        other_words = [word for word in words if word not in _LABEL_FILE_WORDS]
        if path.stem == array_file.stem or (other_words and other_words != words and other_words in stems):
            named_after.append(path)
        elif words and not other_words:
            general.append(path)
    candidates = named_after or general
    if not candidates:
        raise InputError(
            f"{array_file} has no labels. Put a file labels.txt or {array_file.stem}-labels.txt beside it, "
            "with the person of each row on a line."
        )
    if len(candidates) > 1:
        raise InputError(
            f"The labels of {array_file} could be in {' or '.join(path.name for path in candidates)}. "
            f"Keep only one of them, or name only the right one {array_file.stem}-labels."
        )
    return candidates[0]


def _words_in_name(path: Path) -> list[str]:
    return re.findall(r"[^\W_]+", path.stem.lower())


def _manifest_formats(path: Path, required: set[str]) -> list[TableFormat[list[ManifestRow]]]:
    return [
        TableFormat(partial(_parse_with_header, required=required, path=path)),
        TableFormat(partial(_parse_without_header, path=path), SEPARATORS + WHITESPACE),
    ]


def _parse_with_header(rows: Iterator[Row], required: set[str], path: Path) -> list[ManifestRow] | None:
    """Return the rows under the first header that has the `required` columns, or None without one."""
    for _, header in top_rows(rows):
        headings = list(map(normalize_heading, header))
        columns = {}
        for column, accepted in _HEADINGS.items():
            if present := [heading for heading in accepted if heading in headings]:
                columns[column] = headings.index(present[0])
        if required <= columns.keys():
            for index in columns.values():
                if headings.count(headings[index]) > 1:
                    raise InputError(
                        f"{path} has two columns headed {headings[index]!r}. Remove or rename one."
                    )
            width = max(index for index, cell in enumerate(header) if cell) + 1
            body = ((number, row) for number, row in rows if row[:width] != header[:width])
            # A sheet's cells need no quotes, so text beside its table is only a remark.
            if is_workbook(path) or len(header) == MAX_COLUMNS:
                body = ((number, row[:width]) for number, row in body)
            return _read_rows(body, columns, width, path)
    return None


def _parse_without_header(rows: Iterator[Row], path: Path) -> list[ManifestRow] | None:
    """Return the rows of a list like CelebA's, or None unless its first row is a photo and a person.

    No title is skipped, since it could be the header of a column that is not the person.
    """
    number, first = next(rows, (0, []))
    if [bool(IMAGE_FILE_NAME.search(cell)) for cell in first if cell] != [True, False]:
        return None
    return _read_rows(chain([(number, first)], rows), {"path": 0, "person": 1}, 2, path)


def _read_rows(rows: Iterable[Row], columns: dict[str, int], width: int, path: Path) -> list[ManifestRow]:
    """Return the rows that have content. `columns` has the index of each column, and `width` counts all."""
    body = []
    characters = 0
    for number, row in rows:
        padded = row + [""] * (width - len(row))
        cells = [padded[columns[column]] if column in columns else "" for column in _HEADINGS]
        cells.append(" ".join(row[width:]).strip())
        if any(cells):
            body.append(ManifestRow(number, *cells))
            characters += sum(map(len, cells))
        if len(body) > MAX_ROWS or characters > MAX_BYTES:
            raise InputError(
                f"{path} has more than the limit of {MAX_ROWS:,} rows or {MAX_BYTES:,} characters."
            )
    return body
