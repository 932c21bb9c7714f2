"""Decoding a photo to the plain, upright pixels that a viewer shows."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from pillow_heif import register_heif_opener

from fewface.errors import InputError
from fewface.imaging import metadata

MAX_SIDE, FINE_SIDE = 2048, 4608  # of the result: as a rule, and where small faces are looked for
MAX_FILE_SIDE = 65_535
MAX_FILE_BYTES = 1_000_000_000
# What each decoder can take in about `MEMORY`. A plain JPEG is decoded already reduced, and needs far less.
MAX_MEGAPIXELS = {
    "JPEG": 300,
    **dict.fromkeys(("PNG", "GIF"), 200),
    **dict.fromkeys(("progressive JPEG", "PPM", "BMP", "TIFF", "HEIF", "AVIF"), 110),
    **dict.fromkeys(("WEBP", "JPEG2000"), 50),
}
MEMORY = 1_000_000_000  # for all the threads together

_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000")
_END_OF_JPEG = b"\xff\xd9"
_STRIP_PIXELS = 2_000_000
# For each EXIF orientation: the cure, whether the upright rows are stored as columns, and whether backwards.
_TURNS: dict[object, tuple[Image.Transpose, bool, bool]] = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, False, False),
    3: (Image.Transpose.ROTATE_180, False, True),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, True),
    5: (Image.Transpose.TRANSPOSE, True, False),
    6: (Image.Transpose.ROTATE_270, True, False),
    7: (Image.Transpose.TRANSVERSE, True, True),
    8: (Image.Transpose.ROTATE_90, True, True),
}

register_heif_opener()
Image.core.set_block_size(64 * 2**20)  # glibc keeps smaller blocks, once freed, for the thread that had them
Image.MAX_IMAGE_PIXELS = max(MAX_MEGAPIXELS.values()) * 10**6  # Pillow's own limit is below today's cameras
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg|Png)ImagePlugin")  # metadata


class _TooLarge(Exception):
    """An image past a limit, which the message states."""


class _Budget:
    """Memory that threads wait for, so that large decodes do not add up."""

    def __init__(self, size: int) -> None:
        self._free, self._changed = size, threading.Condition()

    @contextmanager
    def taking(self, size: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._free >= size)
            self._free -= size
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()


_BUDGET = _Budget(MEMORY)


class UnreadableImage(InputError):
    """A file that cannot be decoded to the right pixels, and the `problem` with it."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"{self.name} cannot be read: {self.problem}."


class Photo(NamedTuple):
    """Upright RGB pixels, each of which stands for `reduction` of the file's a side."""

    rgb: np.ndarray
    reduction: int


def read_image(source: Path | str | bytes) -> np.ndarray:
    """Decode a file, or its content, to (height, width, 3) uint8 RGB.

    A large photo is halved until neither side is longer than `MAX_SIDE`.

    >>> read_image(b"P5 2 1 255 \\x00\\xff").tolist()
    [[[0, 0, 0], [255, 255, 255]]]
    """
    return read_photo(source, MAX_SIDE).rgb


def read_photo(source: Path | str | bytes, side: int) -> Photo:
    """`read_image`, for a result of at most `side` pixels a side."""
    try:
        if (len(source) if isinstance(source, bytes) else Path(source).stat().st_size) > MAX_FILE_BYTES:
            raise _TooLarge(f"{MAX_FILE_BYTES // 10**6:,} MB")
        return _decode_somehow(source if isinstance(source, bytes) else Path(source).read_bytes(), side)
    except _TooLarge as error:
        problem = f"it has more than the limit of {error}"
    except MemoryError:
        problem = "there is not enough memory to decode it. Make it smaller, or allow more memory"
    except UnidentifiedImageError:
        problem = "it is empty, damaged or not in a known image format"
    except Exception as error:  # decoders raise almost anything on damaged data
        problem = getattr(error, "strerror", None) or f"it is damaged ({' '.join(str(error).split())})"
    raise UnreadableImage("The image" if isinstance(source, bytes) else str(source), problem)


def _decode_somehow(content: bytes, side: int) -> Photo:
    """Decode a file as it is or, if that fails, without its metadata."""
    try:
        return _decode(content, side)
    except (_TooLarge, MemoryError):
        raise
    except Exception:
        bare, exif = metadata.stripped(content)
        if bare == content:
            raise
    return _decode(bare, side, exif)


def _decode(content: bytes, side: int, exif: bytes = b"") -> Photo:
    stream = io.BytesIO(content)
    try:
        with _needing(MEMORY if content[8:12] == b"WEBP" else 0):  # its decoder takes memory as it opens
            image = Image.open(stream, formats=_FORMATS)
    except Image.DecompressionBombError:
        limits = f"{min(MAX_MEGAPIXELS.values())} to {max(MAX_MEGAPIXELS.values())}"
        raise _TooLarge(f"{limits} megapixels, by format") from None
    start, jpeg = stream.tell(), image.format in ("JPEG", "MPO")
    need, reduction = _memory_for(image), _reduction(image, side)
    if image.format == "PNG":
        Image.open(io.BytesIO(content)).verify()  # loading alone skips the checksums
    if content.startswith((b"P5", b"P6")):
        _check_netpbm(image, content)
    with _BUDGET.taking(need), _needing(need):
        try:
            rgb = _pixels(image, exif, side)
        finally:
            image.close()
            del image  # some decoders keep their buffers until then
        if jpeg:
            _check_jpeg(rgb, content, start, exif, side)
    return Photo(rgb, reduction)


def _memory_for(image: Image.Image) -> int:
    """About what decoding will take, from the header."""
    kind = str(image.format)
    if kind in ("JPEG", "MPO"):
        kind = "progressive JPEG" if image.info.get("progressive") else "JPEG"
    share = image.width * image.height / (MAX_MEGAPIXELS[kind] * 10**6)
    if share > 1:
        raise _TooLarge(f"{MAX_MEGAPIXELS[kind]} megapixels for {kind}")
    if max(image.size) > MAX_FILE_SIDE:
        raise _TooLarge(f"{MAX_FILE_SIDE:,} pixels a side")
    return int(share * MEMORY / (10 if kind == "JPEG" else 1))


@contextmanager
def _needing(size: int) -> Iterator[None]:
    """Raise MemoryError for a failure while `size` bytes cannot be had: decoders report that as damage."""
    try:
        yield
    except Exception:
        np.empty(size, np.uint8)
        raise


def _check_netpbm(image: Image.Image, content: bytes) -> None:
    """Converted line ends make a file too long, and shift its pixels without any error."""
    *_, offset, _ = image.tile[0]  # type: ignore[attr-defined]
    size = image.width * image.height * len(image.getbands())
    two_bytes = int(content[:offset].split()[-1]) > 255
    if content[offset + size * (1 + two_bytes) :] not in (b"", b"\n") or content[offset - 1 :].startswith(
        b"\r\n"
    ):
        raise ValueError("longer than its header says")


def _check_jpeg(rgb: np.ndarray, content: bytes, start: int, exif: bytes, side: int) -> None:
    """The decoder accepts data that was cut short and then padded, or closed with an end marker."""
    end = content.find(_END_OF_JPEG, start)
    if end < 0:
        raise ValueError("truncated")
    # What is missing gets painted mid-grey. A whole image does not change if more data follows its own.
    if (rgb[[0, 0, -1, -1], [0, -1, 0, -1]] == 128).all(axis=1).any():
        longer = content[:end] + bytes(range(255)) + content[end:]
        if not np.array_equal(rgb, _pixels(Image.open(io.BytesIO(longer)), exif, side)):
            raise ValueError("truncated")


def _reduction(image: Image.Image, side: int) -> int:
    return 1 << ((max(image.size) - 1) // side).bit_length()


def _pixels(image: Image.Image, exif: bytes, side: int) -> np.ndarray:
    """Turn, flatten and reduce an image a strip at a time, so that its raster is never copied whole."""
    factor = _reduction(image, side)
    image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))  # JPEG decodes smaller
    image.load()
    turn = _orientation(image, exif)
    flatten, factor = _flattener(image), _reduction(image, side)
    strips = (flatten(strip) for strip in _strips(image, turn, factor))
    return np.concatenate([np.asarray(strip.reduce(factor).convert("RGB")) for strip in strips])


def _orientation(image: Image.Image, exif: bytes) -> object:
    with suppress(Exception):  # Pillow knows more places to look, but gives up at a broken tag
        if (value := image.getexif().get(ExifTags.Base.Orientation)) in _TURNS:
            return value
    block = exif or image.info.get("exif")
    return metadata.orientation(block) if isinstance(block, bytes) else None


def _strips(image: Image.Image, orientation: object = None, factor: int = 1) -> Iterator[Image.Image]:
    """The upright image from top to bottom, in strips whose heights are multiples of `factor`."""
    cure, sideways, backwards = _TURNS.get(orientation, (None, False, False))
    width, height = image.size[::-1] if sideways else image.size
    step = factor * max(1, _STRIP_PIXELS // (width * factor))
    for top in range(0, height, step):
        low, high = top, min(top + step, height)
        if backwards:
            low, high = height - high, height - low
        strip = image.crop((low, 0, high, width) if sideways else (0, low, width, high))
        yield strip if cure is None else strip.transpose(cure)


def _flattener(image: Image.Image) -> Callable[[Image.Image], Image.Image]:
    """The function that makes a part of this image 8-bit grey or RGB."""
    if image.mode.startswith(("I", "F")):
        scale = np.float32(255 / _white(image))
        return lambda part: Image.fromarray(np.rint(np.asarray(part) * scale).astype(np.uint8))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError, TypeError):  # a broken profile is as good as none
            return ImageCms.buildTransform(
                io.BytesIO(profile), ImageCms.createProfile("sRGB"), "CMYK", "RGB"
            ).apply
    if image.has_transparency_data:
        return _on_white
    return lambda part: part if part.mode in ("L", "RGB") else part.convert("RGB")


def _on_white(image: Image.Image) -> Image.Image:
    see_through, flat = image.convert("RGBA"), Image.new("RGB", image.size, "white")
    flat.paste(see_through, mask=see_through)
    return flat


def _white(image: Image.Image) -> int:
    """The top of the narrowest usual range that holds deep grey values; Pillow would clip them."""
    extremes = np.array([(values.min(), values.max()) for values in map(np.asarray, _strips(image))])
    low, peak = extremes.min(), extremes.max()
    if not 0 <= low <= peak <= 65535:
        raise ValueError("grey values outside 0 to 65535")
    return 1 if image.mode == "F" and peak <= 1 else 255 if peak <= 255 else 65535
