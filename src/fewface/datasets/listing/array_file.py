"""Listing a .mat or .npz file. What it holds is remembered, so that NumPy is imported only for a new one."""

from pathlib import Path
from typing import Any

from fewface.datasets.file_memo import remembered
from fewface.datasets.listing.records import Contents, Note
from fewface.datasets.listing.roles import Entry, records_of

ARRAY_SUFFIXES = (".mat", ".npz")


def list_arrays(path: Path, cache: Path) -> Contents:
    """Give a record for each row or image."""
    rows, hashes, remarks, has_pictures, has_rows = remembered(_survey, [path], path, cache)[0]
    entries = [Entry(name, person, part, tuple(tags)) for name, person, part, tags in rows]
    records, notes = records_of(entries, {e.name: sha256 for e, sha256 in zip(entries, hashes, strict=True)})
    return Contents(records, [*map(Note, remarks), *notes], has_pictures, has_rows)


def _survey(path: Path) -> list[Any]:
    from fewface.datasets.readers.arrays import read_arrays

    found = read_arrays(path)
    hashes = [found.sha256(index) for index in range(len(found.entries))]
    return [
        list(map(list, found.entries)),
        hashes,
        found.remarks,
        found.pictures is not None,
        found.rows is not None,
    ]
