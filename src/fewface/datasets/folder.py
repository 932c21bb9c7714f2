"""A user's folder, with a subfolder of photos for each person."""

import re
from collections.abc import Iterator
from pathlib import Path

from fewface.datasets.listing import Note, Record
from fewface.datasets.storage import hash_files, walk
from fewface.datasets.wording import some
from fewface.errors import InputError

_IMAGE_NAME = re.compile(
    r"\.(jpe?g|jfif|mpo|png|p[bgpn]m|bmp|gif|tiff?|webp|hei[cf]|avif|jp2)$", re.IGNORECASE
)
_RAW_NAME = re.compile(r"\.(arw|cr[23]|dng|nef|orf|pef|raf|rw2|srw)$", re.IGNORECASE)
_IMAGE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|P[1-6]\s+(#.*?\n\s*)*\d+\s+\d+\s|BM....\0\0\0\0|GIF8[79]a|II\*\0|MM\0\*"
    rb"|RIFF....WEBP|....ftyp(hei[cxms]|m[is]f1|avif)|\0\0\0\x0cjP",
    re.DOTALL,
)
_LAYOUT = """Give a folder with a subfolder of photos for each person, and at least two people:
  photos/
    Ada Lovelace/
      1.jpg
      2.jpg
    Alan Turing/
      holiday.heic"""


def _is_photo(folder: Path, name: str) -> bool:
    if _IMAGE_NAME.search(name):
        return True
    if _RAW_NAME.search(name) or not (folder / name).is_file():
        return False
    with (folder / name).open("rb") as file:
        return bool(_IMAGE_START.match(file.read(256)))


def list_folder(folder: Path, cache: Path, lone: bool) -> tuple[list[Record], list[Note]]:
    """Give the folder's records, and notes on what the user may not expect."""
    files = sorted(walk(folder))
    photos = [name for name in files if _is_photo(folder, name)]
    people = {name: name.split("/")[0] for name in photos if "/" in name}
    notes = list(_notes(files, photos))
    if len(found := set(people.values())) < 2 - lone:
        if found:
            problem = f"photos of only one person, {found.pop()!r}"
        else:
            problem = "photos, but no subfolder for each person" if photos else "no photos"
        raise InputError(
            " ".join(
                [f"{folder} holds {problem}.", *map(str, notes if people or not photos else []), _LAYOUT]
            )
        )
    if garbled := [ascii(name) for name in people if re.search("[\ud800-\udfff]", name)]:
        raise InputError(f"These names in {folder} are not valid UTF-8. Rename them: {some(garbled)}.")
    hashes = hash_files(folder, people, folder, cache)
    return [Record(name, person, hashes[name]) for name, person in people.items()], notes


def _notes(files: list[str], photos: list[str]) -> Iterator[Note]:
    if loose := [name for name in photos if "/" not in name]:
        yield Note("Photos in no person's folder were left out.", some(loose))
    if raw := [name for name in files if _RAW_NAME.search(name)]:
        yield Note("Camera raw files were left out; export them as JPEG.", some(raw))
    if deeper := sorted({name.rpartition("/")[0] for name in photos if name.count("/") > 1}):
        yield Note("Photos in deeper folders count as the top folder's person.", some(deeper))
