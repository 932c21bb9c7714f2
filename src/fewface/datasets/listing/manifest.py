"""Listing a manifest: a table of photos with the columns path and person, and optionally role and tags."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fewface.datasets.file_memo import memoized_per_file
from fewface.datasets.listing.records import DatasetContents, Note
from fewface.datasets.listing.roles import DatasetEntry, parse_entry, records_from_entries
from fewface.datasets.readers.archives import hash_files
from fewface.datasets.readers.tables import (
    MAX_BYTES,
    MAX_COLUMNS,
    MAX_HEADER_ROW,
    MAX_ROWS,
    Row,
    normalize_heading,
    open_tables,
)
from fewface.errors import InputError
from fewface.text import join_truncated

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

# The accepted headings of each column, in order of preference and as `normalize_heading` gives them.
_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "photo"),
    "person": ("person", "label", "subject", "identity", "name"),
    "role": ("role", "roles", "split"),
    "tags": ("tags", "tag"),
}


def list_manifest(path: Path, cache: Path) -> DatasetContents:
    """List a manifest's photos. Paths in it start from its own folder."""
    entries, problems = [], []
    for number, *cells in memoized_per_file(_read_table, [path], path, cache)[0]:
        try:
            entries.append(_entry_from_row(path.parent, *cells))
        except InputError as error:
            problems.append(f"row {number}: {error}")
    if problems:
        raise InputError(
            f"{path} has rows that cannot be used:\n  " + join_truncated(problems, 30, separator="\n  ")
        )
    distinct = list(dict.fromkeys(entries))
    hashes = hash_files(path.parent, [entry.name for entry in distinct], path, cache)
    records, notes = records_from_entries(distinct, hashes)
    if repeated := len(entries) - len(distinct):
        notes.append(Note(f"Rows of the manifest that repeat another were left out: {repeated}."))
    return DatasetContents(records, notes)


def _entry_from_row(folder: Path, path: str, person: str, role: str, tags: str, surplus: str) -> DatasetEntry:
    """Return the entry for one row's cells, or raise an error that says what is wrong with the row."""
    if surplus:
        raise InputError(f"{surplus!r} is under no heading. Put quotes around a value with a separator.")
    if not path:
        raise InputError("the path is empty.")
    file = os.path.normpath(folder / path.replace("\\", "/"))
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"there is no file {path!r}. Paths start from the manifest's folder.")
    return parse_entry(os.path.relpath(file, folder).replace(os.sep, "/"), person, role, tags)


def _read_table(path: Path) -> list[list[int | str]]:
    """Return the rows under the first header that any sheet or separator gives, in `_read_rows`' form."""
    is_workbook = path.suffix.lower() == ".xlsx"
    with open_tables(path) as tables:
        for rows in tables:
            for _, header in islice(rows, MAX_HEADER_ROW):
                columns = _find_columns(header, path)
                if "path" in columns and "person" in columns:
                    return _read_rows(rows, header, columns, is_workbook, path)
    raise InputError(
        f"{path} has no header row with the columns 'path' and 'person' in its first {MAX_HEADER_ROW:,} rows "
        f"and {MAX_COLUMNS} columns. A manifest looks like this:\n"
        "  path,person,role,tags\n  ada/1.jpg,Ada Lovelace,gallery,\n  ada/2.jpg,Ada Lovelace,probe,glasses"
    )


def _read_rows(
    rows: Iterator[Row], header: list[str], columns: dict[str, int], is_workbook: bool, path: Path
) -> list[list[int | str]]:
    """Return ``[row number, path, person, role, tags, surplus]`` for each row that has content.

    The surplus is any text beyond the last heading, which shows that a value has an unquoted separator.
    Repeats of the header are skipped.
    """
    width = max(index for index, cell in enumerate(header) if cell) + 1
    body: list[list[int | str]] = []
    characters = 0
    for number, row in rows:
        surplus = "" if is_workbook or len(header) == MAX_COLUMNS else " ".join(row[width:]).strip()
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


def _find_columns(header: list[str], path: Path) -> dict[str, int]:
    """Return the index of each column of `_HEADINGS` that a row has a heading for."""
    headings = list(map(normalize_heading, header))
    columns = {}
    for column, accepted in _HEADINGS.items():
        present = [heading for heading in accepted if heading in headings]
        if present:
            columns[column] = headings.index(present[0])
    if "path" in columns and "person" in columns:
        for index in columns.values():
            if headings.count(headings[index]) > 1:
                raise InputError(f"{path} has two columns headed {headings[index]!r}. Remove or rename one.")
    return columns
