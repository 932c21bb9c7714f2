"""Listing an array file. The result is cached, so NumPy is imported only for a new or changed file."""

from pathlib import Path
from typing import Any

from fewface.datasets.file_memo import memoized_per_file
from fewface.datasets.listing.records import DatasetContents, Note
from fewface.datasets.listing.roles import DatasetEntry, records_from_entries
from fewface.datasets.readers.manifest_file import find_label_file

ARRAY_SUFFIXES = (".mat", ".npz", ".npy")


def list_arrays(path: Path, cache: Path) -> DatasetContents:
    """List a .mat, .npz or .npy file, with a record for each row or image."""
    label_files = [find_label_file(path)] if path.suffix.lower() == ".npy" else []
    (summary,) = memoized_per_file(_summarize_file, [path], path, cache, also_read=label_files)
    fields, hashes, remarks, has_pictures, has_rows = summary
    entries = [DatasetEntry(name, person, role, tuple(tags)) for name, person, role, tags in fields]
    hashes_by_name = {entry.name: sha256 for entry, sha256 in zip(entries, hashes, strict=True)}
    records, notes = records_from_entries(entries, hashes_by_name)
    notes += [Note("The labels were read from a file beside the array.", file.name) for file in label_files]
    return DatasetContents(records, [*map(Note, remarks), *notes], has_pictures, has_rows)


def _summarize_file(path: Path) -> list[Any]:
    """Read the file, and return what `list_arrays` needs of it as values that JSON can store."""
    from fewface.datasets.readers.arrays import read_arrays

    dataset = read_arrays(path)
    hashes = [dataset.sha256(index) for index in range(len(dataset.entries))]
    return [
        list(map(list, dataset.entries)),
        hashes,
        dataset.remarks,
        dataset.pictures is not None,
        dataset.rows is not None,
    ]
