"""A user's folder of photos."""

import re
from pathlib import Path

from fewface.datasets.listing.folder_layout import read_layout
from fewface.datasets.listing.pattern import IMAGE_SUFFIX, Pattern
from fewface.datasets.listing.records import Contents, Note
from fewface.datasets.listing.roles import records_of
from fewface.datasets.readers.archives import hash_files, walk
from fewface.errors import InputError
from fewface.text import some

_RAW_NAME = re.compile(r"\.(arw|cr[23]|dng|nef|orf|pef|raf|rw2|srw)$", re.IGNORECASE)
_IMAGE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|P[1-6]\s+(#.*?\n\s*)*\d+\s+\d+\s|BM....\0\0\0\0|GIF8[79]a|II\*\0|MM\0\*"
    rb"|RIFF....WEBP|....ftyp(hei[cxms]|m[is]f1|avif)|\0\0\0\x0cjP",
    re.DOTALL,
)


def is_photo(folder: Path, name: str) -> bool:
    if IMAGE_SUFFIX.search(name):
        return True
    if _RAW_NAME.search(name) or not (folder / name).is_file():
        return False
    with (folder / name).open("rb") as file:
        return bool(_IMAGE_START.match(file.read(256)))


def list_folder(folder: Path, cache: Path, pattern: Pattern | None, least: int) -> Contents:
    """List the photos of at least `least` people."""
    files = sorted(walk(folder))
    photos = [name for name in files if is_photo(folder, name)]
    if garbled := [ascii(name) for name in photos if re.search("[\ud800-\udfff]", name)]:
        raise InputError(f"These names in {folder} are not valid UTF-8. Rename them: {some(garbled)}.")
    raw = [name for name in files if _RAW_NAME.search(name)]
    unread = [Note("Camera raw files were left out; export them as JPEG.", some(raw))] if raw else []
    try:
        entries, notes = read_layout(photos, pattern, least)
    except InputError as error:
        raise InputError("\n".join([f"{folder} {error}", *map(str, unread)])) from None
    records, more = records_of(entries, hash_files(folder, [entry.name for entry in entries], folder, cache))
    return Contents(records, [*notes, *unread, *more])
