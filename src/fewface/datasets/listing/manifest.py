"""A table of photos with the columns path and person, and optionally role and tags."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fewface.datasets.file_memo import remembered
from fewface.datasets.listing.records import Contents, Note
from fewface.datasets.listing.roles import Entry, entry_of, records_of
from fewface.datasets.readers.archives import hash_files
from fewface.datasets.readers.tables import (
    HEADER_ROWS,
    MAX_BYTES,
    MAX_COLUMNS,
    MAX_ROWS,
    Row,
    heading,
    tables_in,
)
from fewface.errors import InputError
from fewface.text import some

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

# The headings of each column, the likeliest first, in lower case and without separators.
_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "photo"),
    "person": ("person", "label", "subject", "identity", "name"),
    "role": ("role", "roles", "split"),
    "tags": ("tags", "tag"),
}


def list_manifest(path: Path, cache: Path) -> Contents:
    """List a manifest's photos. Paths in it start from its own folder."""
    entries, problems = [], []
    for number, *cells in remembered(_read_table, [path], path, cache)[0]:
        try:
            entries.append(_entry(path.parent, *cells))
        except InputError as error:
            problems.append(f"row {number}: {error}")
    if problems:
        raise InputError(f"{path} has rows that cannot be used:\n  " + some(problems, 30, separator="\n  "))
    distinct = list(dict.fromkeys(entries))
    records, notes = records_of(distinct, hash_files(path.parent, [e.name for e in distinct], path, cache))
    if repeated := len(entries) - len(distinct):
        notes.append(Note(f"Rows of the manifest that repeat another were left out: {repeated}."))
    return Contents(records, notes)


def _entry(folder: Path, path: str, person: str, role: str, tags: str, surplus: str) -> Entry:
    if surplus:
        raise InputError(f"{surplus!r} is under no heading. Put quotes around a value with a separator.")
    if not path:
        raise InputError("the path is empty.")
    file = os.path.normpath(folder / path.replace("\\", "/"))
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"there is no file {path!r}. Paths start from the manifest's folder.")
    return entry_of(os.path.relpath(file, folder).replace(os.sep, "/"), person, role, tags)


def _read_table(path: Path) -> list[list[int | str]]:
    """The rows under the first header, whichever sheet or separator it is found with."""
    workbook = path.suffix.lower() == ".xlsx"
    with tables_in(path) as tables:
        for rows in tables:
            for _, header in islice(rows, HEADER_ROWS):
                if {"path", "person"} <= (columns := _columns(header, path)).keys():
                    return _body(rows, header, columns, workbook, path)
    raise InputError(
        f"{path} has no header row with the columns 'path' and 'person' in its first {HEADER_ROWS:,} rows "
        f"and {MAX_COLUMNS} columns. A manifest looks like this:\n"
        "  path,person,role,tags\n  ada/1.jpg,Ada Lovelace,gallery,\n  ada/2.jpg,Ada Lovelace,probe,glasses"
    )


def _body(
    rows: Iterator[Row], header: list[str], columns: dict[str, int], workbook: bool, path: Path
) -> list[list[int | str]]:
    """For each row its number, a cell for each of `_HEADINGS`, and what a stray separator put beyond them."""
    width = max(index for index, cell in enumerate(header) if cell) + 1
    body: list[list[int | str]] = []
    characters = 0
    for number, row in rows:
        surplus = "" if workbook or len(header) == MAX_COLUMNS else " ".join(row[width:]).strip()
        row = (row + [""] * width)[:width]
        cells = [*(row[columns[column]] if column in columns else "" for column in _HEADINGS), surplus]
        if any(cells) and row != header[:width]:
            body.append([number, *cells])
            characters += sum(map(len, cells))
        if len(body) > MAX_ROWS or characters > MAX_BYTES:
            raise InputError(
                f"{path} has more than the limit of {MAX_ROWS:,} rows or {MAX_BYTES:,} characters."
            )
    return body


def _columns(header: list[str], path: Path) -> dict[str, int]:
    plain = list(map(heading, header))
    chosen = {
        column: next((h for h in headings if h in plain), None) for column, headings in _HEADINGS.items()
    }
    if (
        chosen["path"]
        and chosen["person"]
        and (twice := [h for h in chosen.values() if h and plain.count(h) > 1])
    ):
        raise InputError(f"{path} has two columns headed {twice[0]!r}. Remove or rename one.")
    return {column: plain.index(name) for column, name in chosen.items() if name}
