"""Accepting photos in the forms that callers pass: paths, files or their bytes, PIL images and arrays."""

import errno
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from natsort import natsorted
from PIL import Image as Pillow
from PIL import ImageOps

from fewface.datasets.listing.folder import is_photo
from fewface.datasets.listing.names import loose_name_key
from fewface.datasets.listing.records import Listing, Record
from fewface.datasets.listing.roles import DatasetEntry, records_from_entries
from fewface.datasets.readers.archives import walk_files
from fewface.errors import InputError
from fewface.imaging.decode import MAX_FILE_BYTES, MAX_MEGAPIXELS, PhotoSource, UnreadableImage

Image = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Pillow.Image | np.ndarray
ByPerson = Mapping[str, Image | Iterable[Image]]  # Each person's name, with one photo or several.

# The modes that a TIFF file holds without any conversion.
_TIFF_MODES = ("1", "L", "RGB", "RGBA", "CMYK", "I", "I;16", "I;16B", "I;16L", "F")
_CHUNK_BYTES = 2**20


def to_path(path: str | os.PathLike[str]) -> Path:
    """Return a caller's path with ``~`` expanded, or raise an error if no file can have such a name."""
    expanded = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if re.match(r"data:[\w/+.-]*;base64,", os.fspath(path)):
        raise InputError(f"{path!s:.40}... is a data URI, not a path. Decode its base64, and pass the bytes.")
    try:
        expanded.stat()
    except (OSError, ValueError) as error:
        if not isinstance(error, OSError) or error.errno == errno.ENAMETOOLONG:
            raise InputError(
                f"{os.fspath(path)!r:.60}... cannot be a path. Pass a file's content as bytes, not as text."
            ) from None
    return expanded


def path_of(image: Image) -> str | None:
    """Return a photo's path as it was given, or None for any other form of photo."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else None


def to_decoder_input(image: Image) -> PhotoSource:
    """Return a photo as the decoder takes it. A PIL image becomes a lossless TIFF file."""
    if path := path_of(image):
        return to_path(path)
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, Pillow.Image):
        return _encode_as_tiff(image)
    if hasattr(image, "read"):
        return _read_open_file(image)
    if not isinstance(image, np.ndarray):
        raise InputError(
            f"A photo is a path, an open file or its bytes, a PIL image or an RGB array, not {image!r:.60}."
        )
    is_image_shape = image.ndim >= 2 and image.size > 0 and image.shape[2:] in ((), (1,), (3,), (4,))
    if image.dtype != np.uint8 or not is_image_shape:
        raise InputError(
            "An array must be uint8 of shape (height, width, 3) for RGB or (height, width) for grey, "
            f"and this is {image.dtype} of shape {image.shape}."
        )
    _require_within_limit(*image.shape[:2])
    return image[..., 0] if image.shape[2:] == (1,) else image


def _to_file(image: Image) -> Path | bytes:
    """Return a photo as the path or the content of a file."""
    source = to_decoder_input(image)
    return _encode_as_tiff(Pillow.fromarray(source)) if isinstance(source, np.ndarray) else source


def _require_within_limit(height: int, width: int) -> None:
    if height * width > MAX_MEGAPIXELS["TIFF"] * 10**6:
        raise UnreadableImage(
            "The image", f"it has more than the limit of {MAX_MEGAPIXELS['TIFF']} megapixels"
        )


def _encode_as_tiff(image: Pillow.Image) -> bytes:
    """Return an image as an upright, uncompressed TIFF file, and leave the caller's object as it is."""
    _require_within_limit(image.height, image.width)
    file = io.BytesIO()
    try:
        image = image.copy()  # This also decodes one that was only opened.
        with suppress(Exception):  # Broken metadata is passed over, as in a file.
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode not in _TIFF_MODES or "transparency" in image.info:
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        image.save(file, "TIFF", compression="raw")
    except Exception as error:  # Decoders raise almost anything on damaged data.
        raise UnreadableImage("The image", f"it is empty, damaged or closed ({error})") from None
    return file.getvalue()


def _read_open_file(file: Any) -> bytes:
    """Return an open file's content: from its start if it can seek, and then its position is kept.

    Of an oversized file, only enough is read for the decoder to refuse it.
    """
    content = io.BytesIO()
    try:
        if isinstance(file.read(0), str):
            raise ValueError("it is open as text. Open it with the mode 'rb'")
        position = file.tell() if hasattr(file, "seekable") and file.seekable() else None
        if position:
            file.seek(0)
        while content.tell() <= MAX_FILE_BYTES and (chunk := file.read(_CHUNK_BYTES)):
            content.write(chunk)
        if position is not None:
            file.seek(position)
    except (OSError, ValueError, TypeError) as error:
        raise UnreadableImage("The open file", str(error).rstrip(".")) from None
    return content.getvalue()


def expand_folders(paths: Iterable[str]) -> Iterator[str]:
    """Yield each path, with a folder replaced by all the photos under it."""
    for path in paths:
        if not (folder := Path(path)).is_dir():
            yield path
        elif names := natsorted(name for name in walk_files(folder) if is_photo(folder, name)):
            # Unlike pathlib, this keeps the folder's name as it was typed.
            yield from (os.path.join(path, name) for name in names)  # noqa: PTH118
        else:
            raise InputError(f"{path} holds no photos.")


class GivenPhotos(NamedTuple):
    """Photos that were passed in from Python. `sources` has the path or bytes for each record name."""

    listing: Listing
    sources: dict[str, Path | bytes]

    @classmethod
    def of(cls, photos: ByPerson) -> "GivenPhotos":
        """List photos by person. One that has no path is named like "photo 2 of Ada"."""
        entries, sources = [], {}
        for person, person_photos in photos.items():
            if not isinstance(person, str) or not loose_name_key(person):
                raise InputError(f"A person's name must be some text, not {person!r:.60}.")
            if not (images := list(as_photos(person_photos))):
                raise InputError(f"{person!r} has no photo.")
            for number, image in enumerate(images, 1):
                name = path_of(image) or f"photo {number} of {person}"
                if name in sources:  # A group photo may be given for several people.
                    name = f"{name} (for {person})"
                entries.append(DatasetEntry(name, person))
                sources[name] = _to_file(image)
        if not entries:
            raise InputError("There are no photos.")
        hashes = {name: hashlib.sha256(_read_bytes(source)).hexdigest() for name, source in sources.items()}
        records = tuple(records_from_entries(entries, hashes)[0])
        description = "the photos given"  # Messages show it in place of a folder's name.
        return cls(Listing(description, Path(description), records, builtin=False), sources)

    def read(self, _: Listing, records: list[Record]) -> Iterator[tuple[Record, bytes]]:
        """Yield each record with its file's content, as a dataset's reader does."""
        return ((record, _read_bytes(self.sources[record.name])) for record in records)


def as_photos(photos: Any) -> Iterable[Image]:
    """Return one photo, or several, as an iterable. An array with four axes is a stack of photos."""
    if isinstance(photos, np.ndarray):
        is_single = photos.ndim < 4
    else:
        is_file = isinstance(photos, str | bytes | bytearray | memoryview) or hasattr(photos, "read")
        is_single = is_file or not isinstance(photos, Iterable)
    return [photos] if is_single else photos


def _read_bytes(source: Path | bytes) -> bytes:
    """Return a file's bytes. Of an oversized file, only enough is read for the decoder to refuse it."""
    if isinstance(source, bytes):
        return source
    try:
        with source.open("rb") as file:
            return file.read(min(source.stat().st_size, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise UnreadableImage(str(source), str(error.strerror)) from None
