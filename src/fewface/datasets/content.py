"""Reading the pictures and vectors of a listed dataset, and checking them against the listing's hashes."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from fewface.datasets.catalog import BUILTIN_DATASETS
from fewface.datasets.listing.array_file import ARRAY_SUFFIXES
from fewface.datasets.listing.records import Listing, Record
from fewface.datasets.readers.arrays import read_arrays
from fewface.errors import InputError
from fewface.text import join_truncated


def _changed_files_error(listing: Listing, names: list[str]) -> InputError:
    return InputError(
        f"Files in {listing.location} changed or were removed after they were listed: "
        f"{join_truncated(names)}. "
        "Run the command again."
    )


def _read_pictures(listing: Listing, names: list[str]) -> Iterator[tuple[str, str, bytes]]:
    """Return the name, current hash and content of each named picture that still exists.

    An array file gives all its pictures, whether they are named or not.
    """
    location = listing.location
    files: Iterator[tuple[str, bytes]]
    if listing.builtin:
        files = BUILTIN_DATASETS[listing.source].read(location, names)
    elif location.suffix.lower() in ARRAY_SUFFIXES and location.is_file():
        dataset = read_arrays(location)
        entries = dataset.entries if dataset.pictures is not None else []
        return ((entry.name, dataset.sha256(i), dataset.picture_file(i)) for i, entry in enumerate(entries))
    else:
        folder = location if location.is_dir() else location.parent
        files = ((name, (folder / name).read_bytes()) for name in names if (folder / name).is_file())
    return ((name, hashlib.sha256(content).hexdigest(), content) for name, content in files)


def read_record_images(listing: Listing, records: Iterable[Record]) -> Iterator[tuple[Record, bytes]]:
    """Yield each record once with the bytes of its image file, in the order that reads fastest.

    At the end, raise `InputError` if any file has changed or been removed since it was listed.
    """
    if not listing.has_pictures:
        raise InputError(f"{listing.source} holds vectors, not pictures. Use them with the input 'vectors'.")
    pending = {record.name: record for record in records}
    if not pending:
        return
    for name, sha256, content in _read_pictures(listing, list(pending)):
        if name in pending and sha256 == pending[name].sha256:
            yield pending.pop(name), content
    if pending:
        raise _changed_files_error(listing, list(pending))


def read_dataset_vectors(listing: Listing) -> np.ndarray:
    """Return a dataset's own vectors as float32 of shape (n_records, n_features), in the records' order."""
    if not listing.has_rows:
        raise InputError(f"{listing.source} holds pictures, and no vectors of its own.")
    dataset = read_arrays(listing.location) if listing.location.is_file() else None
    if dataset is None or dataset.rows is None:
        raise _changed_files_error(listing, [listing.location.name])
    index = {(entry.name, dataset.sha256(i)): i for i, entry in enumerate(dataset.entries)}
    if changed := [record.name for record in listing.records if (record.name, record.sha256) not in index]:
        raise _changed_files_error(listing, changed)
    return dataset.rows[[index[record.name, record.sha256] for record in listing.records]]
