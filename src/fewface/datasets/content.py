"""Reading the pictures and rows that a listing names."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from fewface.datasets.catalog import BUILTIN
from fewface.datasets.listing.array_file import ARRAY_SUFFIXES
from fewface.datasets.listing.records import Listing, Record
from fewface.datasets.readers.arrays import read_arrays
from fewface.errors import InputError
from fewface.text import some


def _changed(listing: Listing, names: list[str]) -> InputError:
    return InputError(
        f"Files in {listing.location} changed or went after they were listed: {some(names)}. "
        "Run the command again."
    )


def _pictures(listing: Listing, names: list[str]) -> Iterator[tuple[str, str, bytes]]:
    """The name, present hash and content of the named pictures that are still there, and maybe of others."""
    location = listing.location
    files: Iterator[tuple[str, bytes]]
    if listing.builtin:
        files = BUILTIN[listing.source].read(location, names)
    elif location.suffix.lower() in ARRAY_SUFFIXES and location.is_file():
        found = read_arrays(location)
        entries = found.entries if found.pictures is not None else []
        return ((entry.name, found.sha256(i), found.picture(i)) for i, entry in enumerate(entries))
    else:
        folder = location if location.is_dir() else location.parent
        files = ((name, (folder / name).read_bytes()) for name in names if (folder / name).is_file())
    return ((name, hashlib.sha256(content).hexdigest(), content) for name, content in files)


def read_records(listing: Listing, records: Iterable[Record]) -> Iterator[tuple[Record, bytes]]:
    """Give each record once with its picture's content, in the order that reads fastest.

    Raises InputError at the end if files changed or went after they were listed.
    """
    if not listing.has_pictures:
        raise InputError(f"{listing.source} holds vectors, not pictures. Use them with the input 'vectors'.")
    waiting = {record.name: record for record in records}
    if not waiting:
        return
    for name, sha256, content in _pictures(listing, list(waiting)):
        if name in waiting and sha256 == waiting[name].sha256:
            yield waiting.pop(name), content
    if waiting:
        raise _changed(listing, list(waiting))


def read_rows(listing: Listing) -> np.ndarray:
    """The dataset's own rows, unchanged: a float32 array with one for each record, in their order."""
    if not listing.has_rows:
        raise InputError(f"{listing.source} holds pictures, and no rows of its own.")
    found = read_arrays(listing.location) if listing.location.is_file() else None
    if found is None or found.rows is None:
        raise _changed(listing, [listing.location.name])
    index = {(entry.name, found.sha256(i)): i for i, entry in enumerate(found.entries)}
    if changed := [record.name for record in listing.records if (record.name, record.sha256) not in index]:
        raise _changed(listing, changed)
    return found.rows[[index[record.name, record.sha256] for record in listing.records]]
