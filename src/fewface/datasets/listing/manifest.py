"""Listing a manifest: a table of photos with the columns path and person, and optionally role and tags."""

import os
from pathlib import Path

from fewface.datasets.file_memo import memoized_per_file
from fewface.datasets.listing.records import DatasetContents, Note
from fewface.datasets.listing.roles import DatasetEntry, parse_entry, records_from_entries
from fewface.datasets.readers.archives import hash_files
from fewface.datasets.readers.manifest_file import ManifestRow, read_manifest
from fewface.errors import InputError
from fewface.text import join_truncated

_OMITTED_SUFFIXES = (".jpg", ".jpeg", ".png", ".pgm", ".ppm", ".bmp", ".tif")  # bob's lists leave them off.
# Where the photos may be if none is in the manifest's folder. The last is CelebA's, as seen from Anno/.
_PHOTO_FOLDER_PATTERNS = ("[!.]*/", "[!.]*/[!.]*/", "../Img/[!.]*/")


def list_manifest(path: Path, cache: Path) -> DatasetContents:
    """List a manifest's photos. Paths in it start from its own folder, or else from one below that."""
    rows = [ManifestRow(*cells) for cells in memoized_per_file(read_manifest, [path], path, cache)[0]]
    photo_folder = _find_photo_folder(path, [row.path for row in rows if row.path])
    entries, problems = [], []
    for row in rows:
        try:
            entries.append(_entry_from_row(row, photo_folder, path.parent))
        except InputError as error:
            problems.append(f"row {row.number}: {error}")
    if problems:
        raise InputError(
            f"{path} has rows that cannot be used:\n  " + join_truncated(problems, 30, separator="\n  ")
        )
    distinct = list(dict.fromkeys(entries))
    hashes = hash_files(path.parent, [entry.name for entry in distinct], path, cache)
    records, notes = records_from_entries(distinct, hashes)
    if photo_folder != path.parent:
        where = os.path.relpath(photo_folder, path.parent)
        notes.append(Note("The manifest's photos were found in another folder than its own.", where))
    if repeated := len(entries) - len(distinct):
        notes.append(Note(f"Rows of the manifest that repeat another were left out: {repeated}."))
    return DatasetContents(records, notes)


def _files_at(folder: Path, path: str) -> list[str]:
    """Return the file at a path from `folder` or, if there is none, the images that add a suffix to it."""
    file = os.path.normpath(folder / path.replace("\\", "/"))
    # Path.is_file would raise an error for a name that is too long.
    if os.path.isfile(file):  # noqa: PTH113
        return [file]
    return list(filter(os.path.isfile, (file + suffix for suffix in _OMITTED_SUFFIXES)))


def _find_photo_folder(manifest: Path, paths: list[str]) -> Path:
    """Return the manifest's folder, unless it has none of the photos and one other has the first of them."""
    if not paths or any(_files_at(manifest.parent, path) for path in paths):
        return manifest.parent
    nearby = (folder for pattern in _PHOTO_FOLDER_PATTERNS for folder in manifest.parent.glob(pattern))
    folders = sorted({Path(os.path.normpath(folder)) for folder in nearby if _files_at(folder, paths[0])})
    if len(folders) > 1:
        raise InputError(
            f"{manifest} lists {paths[0]!r}, which is in several folders: "
            f"{join_truncated(list(map(str, folders)))}. Move the manifest into the right one, or write "
            "paths that start from the manifest's folder."
        )
    return folders[0] if folders else manifest.parent


def _entry_from_row(row: ManifestRow, photo_folder: Path, manifest_folder: Path) -> DatasetEntry:
    """Return the entry for one row, or raise an error that says what is wrong with the row."""
    if row.surplus:
        raise InputError(f"{row.surplus!r} is under no heading. Put quotes around a value with a separator.")
    if not row.path:
        raise InputError("the path is empty.")
    files = _files_at(photo_folder, row.path)
    if not files:
        raise InputError(f"there is no file {row.path!r}. Paths start from the manifest's folder.")
    if len(files) > 1:
        raise InputError(f"several images are named {row.path!r}. Add the suffix.")
    name = os.path.relpath(files[0], manifest_folder).replace(os.sep, "/")
    return parse_entry(name, row.person, row.role, row.tags)
