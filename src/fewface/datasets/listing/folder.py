"""Listing a user's folder of photos."""

import re
from pathlib import Path

from fewface.datasets.listing.folder_layout import label_photos
from fewface.datasets.listing.pattern import IMAGE_SUFFIX, Pattern
from fewface.datasets.listing.records import DatasetContents, Note
from fewface.datasets.listing.roles import records_from_entries
from fewface.datasets.readers.archives import hash_files, walk_files
from fewface.errors import InputError
from fewface.text import join_truncated

_CAMERA_RAW_SUFFIX = re.compile(r"\.(arw|cr[23]|dng|nef|orf|pef|raf|rw2|srw)$", re.IGNORECASE)
# The first bytes of JPEG, PNG, PBM/PGM/PPM, BMP, GIF, TIFF, WebP, HEIC/AVIF and JPEG 2000 files.
_IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|P[1-6]\s+(#.*?\n\s*)*\d+\s+\d+\s|BM....\0\0\0\0|GIF8[79]a|II\*\0|MM\0\*"
    rb"|RIFF....WEBP|....ftyp(hei[cxms]|m[is]f1|avif)|\0\0\0\x0cjP",
    re.DOTALL,
)


def is_photo(folder: Path, name: str) -> bool:
    """Return whether a file is an image, by its extension or else by its first bytes. Camera raw is not."""
    if IMAGE_SUFFIX.search(name):
        return True
    if _CAMERA_RAW_SUFFIX.search(name) or not (folder / name).is_file():
        return False
    with (folder / name).open("rb") as file:
        return bool(_IMAGE_SIGNATURE.match(file.read(256)))


def list_folder(folder: Path, cache: Path, pattern: Pattern | None, min_people: int) -> DatasetContents:
    """List the photos in a folder, and raise an error unless they show at least `min_people` people."""
    files = sorted(walk_files(folder))
    photos = [name for name in files if is_photo(folder, name)]
    if garbled := [ascii(name) for name in photos if re.search("[\ud800-\udfff]", name)]:
        raise InputError(
            f"These names in {folder} are not valid UTF-8. Rename them: {join_truncated(garbled)}."
        )
    raw_files = [name for name in files if _CAMERA_RAW_SUFFIX.search(name)]
    raw_notes = []
    if raw_files:
        raw_notes.append(
            Note("Camera raw files were left out; export them as JPEG.", join_truncated(raw_files))
        )
    try:
        entries, layout_notes = label_photos(photos, pattern, min_people)
    except InputError as error:
        raise InputError("\n".join([f"{folder} {error}", *map(str, raw_notes)])) from None
    hashes = hash_files(folder, [entry.name for entry in entries], folder, cache)
    records, role_notes = records_from_entries(entries, hashes)
    return DatasetContents(records, [*layout_notes, *raw_notes, *role_notes])
