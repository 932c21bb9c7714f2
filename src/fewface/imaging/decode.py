"""Decoding an image file to the upright RGB pixels that a viewer shows, within a memory limit."""

import io
import math
import mimetypes
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from fewface.errors import InputError
from fewface.imaging import metadata

MAX_SIDE = 2048  # A decoded photo is halved until no side has more pixels than this.
FINE_SIDE = 4608  # The same limit, where small faces are searched for.

# Safety limits, which `docs/datasets.md` lists.
MAX_FILE_SIDE = 65_535
MAX_FILE_BYTES = 1_000_000_000
MEMORY_LIMIT = 1_000_000_000  # The bytes that all threads together may use for decoding.
# The size that each decoder can handle in about `MEMORY_LIMIT`. A baseline JPEG is reduced while it is
# decoded, and needs far less.
MAX_MEGAPIXELS = {
    "JPEG": 300,
    **dict.fromkeys(("PNG", "GIF"), 200),
    **dict.fromkeys(("progressive JPEG", "PPM", "BMP", "TIFF", "HEIF", "AVIF"), 110),
    **dict.fromkeys(("WEBP", "JPEG2000"), 50),
}

PhotoSource = Path | bytes | np.ndarray
"""A photo's file, its content, or its uint8 pixels in grey, RGB or RGBA."""

_VIDEO = "it is a video. To identify the people in its frames, see `fewface docs video`"
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000")
_END_OF_JPEG = b"\xff\xd9"
_STRIP_PIXELS = 100_000  # An image is converted in strips of about this size, which stay in the CPU's cache.
# For each EXIF orientation: the transposition that makes the image upright, whether the upright rows are
# stored as columns, and whether they are stored in reverse order.
_ORIENTATIONS: dict[object, tuple[Image.Transpose, bool, bool]] = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, False, False),
    3: (Image.Transpose.ROTATE_180, False, True),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, True),
    5: (Image.Transpose.TRANSPOSE, True, False),
    6: (Image.Transpose.ROTATE_270, True, False),
    7: (Image.Transpose.TRANSVERSE, True, True),
    8: (Image.Transpose.ROTATE_90, True, True),
}

register_heif_opener()
# With smaller blocks, glibc would keep freed memory for the thread that had used it.
Image.core.set_block_size(64 * 2**20)
# Pillow's own limit is below the size of some cameras' photos.
Image.MAX_IMAGE_PIXELS = max(MAX_MEGAPIXELS.values()) * 10**6
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# These warnings are about broken metadata, which is skipped.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg|Png)ImagePlugin")


class _TooLarge(Exception):
    """An image exceeds a limit. The message is that limit."""


class _MemoryBudget:
    """A number of bytes that threads reserve from, so that large decodes take turns."""

    def __init__(self, size: int) -> None:
        self._free, self._changed = size, threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Wait until `size` bytes are free, and hold them during the block."""
        with self._changed:
            self._changed.wait_for(lambda: self._free >= size)
            self._free -= size
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()


_MEMORY_BUDGET = _MemoryBudget(MEMORY_LIMIT)


class UnreadableImage(InputError):
    """An image cannot be decoded correctly. `problem` is a clause that says why."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = self.args

    def __str__(self) -> str:
        return f"{self.name} cannot be read: {self.problem}."


class ReducedPhoto(NamedTuple):
    """A decoded photo. `rgb` is upright, and its sides are `reduction` times shorter than the file's."""

    rgb: np.ndarray
    reduction: int


def read_image(source: Path | str | bytes) -> np.ndarray:
    """Decode a file, or its content, to a uint8 RGB array of shape (height, width, 3).

    A large photo is halved until neither side is longer than `MAX_SIDE`.

    >>> read_image(b"P5 2 1 255 \\x00\\xff").tolist()
    [[[0, 0, 0], [255, 255, 255]]]
    """
    return read_photo(source, MAX_SIDE).rgb


def read_photo(source: PhotoSource | str, max_side: int) -> ReducedPhoto:
    """Decode a photo, halved until no side exceeds `max_side`. Raise `UnreadableImage` on any failure."""
    if isinstance(source, np.ndarray):
        return _from_array(source, max_side)
    try:
        n_bytes = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        if n_bytes > MAX_FILE_BYTES:
            raise _TooLarge(f"{MAX_FILE_BYTES // 10**6:,} MB")
        return _decode_with_retry(
            source if isinstance(source, bytes) else Path(source).read_bytes(), max_side
        )
    except _TooLarge as error:
        problem = f"it has more than the limit of {error}"
    except MemoryError:
        problem = "there is not enough memory to decode it. Make it smaller, or allow more memory"
    except UnidentifiedImageError:
        problem = "it is empty, damaged or not in a known image format"
    except Exception as error:  # Decoders raise almost anything on damaged data.
        problem = getattr(error, "strerror", None) or f"it is damaged ({' '.join(str(error).split())})"
    if isinstance(source, bytes):
        raise UnreadableImage("The image", problem)
    raise UnreadableImage(str(source), _VIDEO if _is_video(Path(source)) else problem)


def _is_video(path: Path) -> bool:
    return path.is_file() and str(mimetypes.guess_type(path.name)[0]).startswith("video/")


def _from_array(pixels: np.ndarray, max_side: int) -> ReducedPhoto:
    """Return what decoding a lossless file of these pixels would give."""
    if pixels.shape[2:] == (3,) and max(pixels.shape[:2]) <= max_side:
        return ReducedPhoto(pixels.copy(), 1)
    image = Image.fromarray(pixels)
    return ReducedPhoto(_upright_pixels(image, b"", max_side), _reduction_factor(image, max_side))


def _decode_with_retry(content: bytes, max_side: int) -> ReducedPhoto:
    """Decode a file as it is or, if that fails, without its metadata."""
    try:
        return _decode(content, max_side)
    except (_TooLarge, MemoryError):
        raise
    except Exception:
        stripped, exif = metadata.strip_metadata(content)
        if stripped == content:
            raise
    return _decode(stripped, max_side, exif)


def _decode(content: bytes, max_side: int, exif: bytes = b"") -> ReducedPhoto:
    """Decode a file and check that it is complete. `exif` is the EXIF block, if it has been stripped."""
    stream = io.BytesIO(content)
    try:
        # The WebP decoder takes its memory as soon as the file is opened.
        with _detect_lack_of_memory(MEMORY_LIMIT if content[8:12] == b"WEBP" else 0):
            image = Image.open(stream, formats=_FORMATS)
    except Image.DecompressionBombError:
        limits = f"{min(MAX_MEGAPIXELS.values())} to {max(MAX_MEGAPIXELS.values())}"
        raise _TooLarge(f"{limits} megapixels, by format") from None
    data_start = stream.tell()
    is_jpeg = image.format in ("JPEG", "MPO")
    n_bytes = _estimate_memory(image)
    reduction = _reduction_factor(image, max_side)
    if image.format == "PNG":
        Image.open(io.BytesIO(content)).verify()  # Loading alone skips the checksums.
    if content.startswith((b"P5", b"P6")):
        _check_netpbm(image, content)
    with _MEMORY_BUDGET.reserve(n_bytes), _detect_lack_of_memory(n_bytes):
        try:
            rgb = _upright_pixels(image, exif, max_side)
        finally:
            image.close()
            del image  # Some decoders keep their buffers until the image is deleted.
        if is_jpeg:
            _check_jpeg(rgb, content, data_start, exif, max_side)
    return ReducedPhoto(rgb, reduction)


def _estimate_memory(image: Image.Image) -> int:
    """Estimate from the header how many bytes decoding will take. Raise `_TooLarge` beyond a limit."""
    kind = str(image.format)
    if kind in ("JPEG", "MPO"):
        kind = "progressive JPEG" if image.info.get("progressive") else "JPEG"
    share = image.width * image.height / (MAX_MEGAPIXELS[kind] * 10**6)
    if share > 1:
        raise _TooLarge(f"{MAX_MEGAPIXELS[kind]} megapixels for {kind}")
    if max(image.size) > MAX_FILE_SIDE:
        raise _TooLarge(f"{MAX_FILE_SIDE:,} pixels per side")
    return int(share * MEMORY_LIMIT / (10 if kind == "JPEG" else 1))


@contextmanager
def _detect_lack_of_memory(size: int) -> Iterator[None]:
    """Turn any failure into `MemoryError` if `size` bytes cannot be allocated.

    Decoders report a lack of memory as a damaged file.
    """
    try:
        yield
    except Exception:
        np.empty(size, np.uint8)
        raise


def _check_netpbm(image: Image.Image, content: bytes) -> None:
    """Raise `ValueError` if a PGM or PPM file is too long.

    That happens when its line ends are converted as in a text file, which shifts pixels without any error.
    """
    *_, offset, _ = image.tile[0]  # type: ignore[attr-defined]
    n_values = image.width * image.height * len(image.getbands())
    bytes_per_value = 2 if int(content[:offset].split()[-1]) > 255 else 1
    trailer = content[offset + n_values * bytes_per_value :]
    if trailer not in (b"", b"\n") or content[offset - 1 :].startswith(b"\r\n"):
        raise ValueError("longer than its header says")


def _check_jpeg(rgb: np.ndarray, content: bytes, data_start: int, exif: bytes, max_side: int) -> None:
    """Raise `ValueError` if a JPEG was cut short.

    The decoder accepts such a file if it was then padded, or closed with an end marker.
    """
    if content.rfind(_END_OF_JPEG, data_start) < 0:
        raise ValueError("truncated")
    # The decoder paints what is missing mid-grey. If a corner is grey, decode again with extra data before
    # the end marker, which changes only an incomplete image.
    if (rgb[[0, 0, -1, -1], [0, -1, 0, -1]] == 128).all(axis=1).any():
        end = content.find(_END_OF_JPEG, data_start)
        longer = content[:end] + bytes(range(255)) + content[end:]
        if not np.array_equal(rgb, _upright_pixels(Image.open(io.BytesIO(longer)), exif, max_side)):
            raise ValueError("truncated")


def _reduction_factor(image: Image.Image, max_side: int) -> int:
    """Return the smallest power of two that divides the image's long side down to at most `max_side`."""
    return 1 << ((max(image.size) - 1) // max_side).bit_length()


def _upright_pixels(image: Image.Image, exif: bytes, max_side: int) -> np.ndarray:
    """Return the upright, reduced RGB pixels. The work is done in strips, so the raster is never copied."""
    factor = _reduction_factor(image, max_side)
    # This makes a JPEG decode at a reduced size, which may leave a smaller factor for below.
    image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
    image.load()
    orientation = _orientation(image, exif)
    to_8_bit = _converter_to_8_bit(image)
    factor = _reduction_factor(image, max_side)
    width, height = _upright_size(image, orientation)
    rgb, top = np.empty((math.ceil(height / factor), math.ceil(width / factor), 3), np.uint8), 0
    for strip in _upright_strips(image, orientation, factor):
        pixels = _reduced_rgb(to_8_bit(strip), factor)
        rgb[top : top + len(pixels)] = pixels
        top += len(pixels)
    return rgb


def _reduced_rgb(image: Image.Image, factor: int) -> np.ndarray:
    """Return an 8-bit image's reduced RGB pixels. Pillow would copy it even where there is nothing to do."""
    if factor > 1:
        image = image.reduce(factor)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _orientation(image: Image.Image, exif: bytes) -> object:
    """Return the EXIF orientation. Pillow is asked first, since it knows more places to look."""
    with suppress(Exception):
        if (value := image.getexif().get(ExifTags.Base.Orientation)) in _ORIENTATIONS:
            return value
    block = exif or image.info.get("exif")
    return metadata.read_orientation(block) if isinstance(block, bytes) else None


def _upright_size(image: Image.Image, orientation: object) -> tuple[int, int]:
    """Return an image's width and height once it is upright."""
    _, sideways, _ = _ORIENTATIONS.get(orientation, (None, False, False))
    return (image.height, image.width) if sideways else image.size


def _upright_strips(image: Image.Image, orientation: object = None, factor: int = 1) -> Iterator[Image.Image]:
    """Yield the upright image from top to bottom, in strips whose heights are multiples of `factor`."""
    transposition, sideways, backwards = _ORIENTATIONS.get(orientation, (None, False, False))
    width, height = _upright_size(image, orientation)
    step = factor * max(1, _STRIP_PIXELS // (width * factor))
    for top in range(0, height, step):
        low, high = top, min(top + step, height)
        if backwards:
            low, high = height - high, height - low
        box = (low, 0, high, width) if sideways else (0, low, width, high)
        strip = image if step >= height else image.crop(box)
        yield strip if transposition is None else strip.transpose(transposition)


def _converter_to_8_bit(image: Image.Image) -> Callable[[Image.Image], Image.Image]:
    """Return a function that converts any part of this image to 8-bit grey or RGB."""
    if image.mode.startswith(("I", "F")):
        scale = np.float32(255 / _white_level(image))
        return lambda part: Image.fromarray(np.rint(np.asarray(part) * scale).astype(np.uint8))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError, TypeError):  # A broken profile is ignored.
            return ImageCms.buildTransform(
                io.BytesIO(profile), ImageCms.createProfile("sRGB"), "CMYK", "RGB"
            ).apply
    if image.has_transparency_data:
        return _on_white
    return lambda part: part if part.mode in ("L", "RGB") else part.convert("RGB")


def _on_white(image: Image.Image) -> Image.Image:
    rgba = image.convert("RGBA")
    flat = Image.new("RGB", image.size, "white")
    flat.paste(rgba, mask=rgba)
    return flat


def _white_level(image: Image.Image) -> int:
    """Return the value that stands for white in a grey image of more than 8 bits: 1, 255 or 65535.

    It is the lowest of these that no pixel exceeds. Pillow's own conversion would clip at 255.
    """
    extremes = np.array([(values.min(), values.max()) for values in map(np.asarray, _upright_strips(image))])
    low, peak = extremes.min(), extremes.max()
    if not 0 <= low <= peak <= 65535:
        raise ValueError("grey values outside 0 to 65535")
    if image.mode == "F" and peak <= 1:
        return 1
    return 255 if peak <= 255 else 65535
