"""Photos as callers give them: paths, bytes and arrays."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from natsort import natsorted
from PIL import Image as Pillow

from fewface.datasets.listing.folder import is_photo
from fewface.datasets.listing.names import plain_name
from fewface.datasets.listing.records import Listing, Record
from fewface.datasets.listing.roles import Entry, records_of
from fewface.datasets.readers.archives import walk
from fewface.errors import InputError
from fewface.imaging.decode import MAX_FILE_BYTES, UnreadableImage

Image = str | os.PathLike[str] | bytes | bytearray | np.ndarray
ByPerson = Mapping[str, Image | Iterable[Image]]


def path_of(image: Image) -> str | None:
    return os.fspath(image) if isinstance(image, str | os.PathLike) else None


def source_of(image: Image) -> Path | bytes:
    """What the decoder takes. An array becomes a file too, so that all three give the same answer."""
    if path := path_of(image):
        return Path(path).expanduser()
    if isinstance(image, bytes | bytearray):
        return bytes(image)
    if not isinstance(image, np.ndarray):
        raise InputError(f"A photo is a path, the bytes of a file or an RGB array, not {image!r:.60}.")
    if (
        image.dtype != np.uint8
        or image.shape[2:] not in ((), (1,), (3,), (4,))
        or min(image.shape[:2], default=0) < 1
        or image.ndim < 2
    ):
        raise InputError(
            "An array must be uint8 of shape (height, width, 3) for RGB or (height, width) for grey, "
            f"and this is {image.dtype} of shape {image.shape}."
        )
    file = io.BytesIO()
    Pillow.fromarray(image[..., 0] if image.shape[2:] == (1,) else image).save(file, "TIFF")
    return file.getvalue()


def files_in(paths: Iterable[str]) -> Iterator[str]:
    """Each path, with a folder standing for all the photos under it."""
    for path in paths:
        if not (folder := Path(path)).is_dir():
            yield path
        elif names := natsorted(name for name in walk(folder) if is_photo(folder, name)):
            yield from (os.path.join(path, name) for name in names)  # noqa: PTH118 (it stays as it was typed)
        else:
            raise InputError(f"{path} holds no photos.")


class GivenPhotos(NamedTuple):
    """A listing of photos that were passed in from Python, with the path or bytes of each."""

    listing: Listing
    sources: dict[str, Path | bytes]

    @classmethod
    def of(cls, photos: ByPerson) -> "GivenPhotos":
        entries, sources = [], {}
        for person, given in photos.items():
            if not isinstance(person, str) or not plain_name(person):
                raise InputError(f"A person's name must be some text, not {person!r:.60}.")
            if not (images := _listed(given)):
                raise InputError(f"{person!r} has no photo.")
            for number, image in enumerate(images, 1):
                name = path_of(image) or f"photo {number} of {person}"
                entries.append(Entry(name := f"{name} (for {person})" if name in sources else name, person))
                sources[name] = source_of(image)
        if not entries:
            raise InputError("There are no photos.")
        hashes = {name: hashlib.sha256(_content(source)).hexdigest() for name, source in sources.items()}
        words = "the photos given"
        return cls(Listing(words, Path(words), tuple(records_of(entries, hashes)[0]), builtin=False), sources)

    def read(self, _: Listing, records: list[Record]) -> Iterator[tuple[Record, bytes]]:
        return ((record, _content(self.sources[record.name])) for record in records)


def _listed(photos: Any) -> list[Image]:
    """An array of four axes is a stack of photos."""
    one = photos.ndim < 4 if isinstance(photos, np.ndarray) else isinstance(photos, str | bytes | bytearray)
    return [photos] if one or not isinstance(photos, Iterable) else list(photos)


def _content(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source
    try:
        with source.open("rb") as file:
            return file.read(min(source.stat().st_size, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise UnreadableImage(str(source), str(error.strerror)) from None
