"""Reading photos whose pixels are sound but whose metadata is broken.

`decode` strips the metadata only after Pillow has failed on a file. No library call does this job:

Pillow parses metadata while it opens a file, and has no setting to skip it. One bad EXIF resolution, colour
profile or PNG chunk makes the file unreadable. ``LOAD_TRUNCATED_IMAGES`` forgives some PNG chunks, but it is
global and also accepts truncated pixels.

``cv2.imdecode`` forgives more. But it cannot tell an image's size before decoding, which the memory limit
needs, it accepts a JPEG that was cut short and closed with an end marker, and it cannot read HEIC.

Both leave a photo on its side if the orientation is stored as text, or follows a tag whose data is missing.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

_ORIENTATION_TAG = 274
_NUMBER_FORMATS = {1: "B", 3: "H", 4: "I", 6: "b", 7: "B", 8: "h", 9: "i", 11: "f"}  # By TIFF type.
_TEXT_TYPE = 2
# A TIFF directory entry has a tag (2 bytes), a type (2), a count (4), and a value or its offset (4).
_ENTRY_BYTES = 12
# The TIFF tags that describe the pixels and where they lie. `PIL.TiffTags` has their names.
_PIXEL_TAGS = {254, 256, 257, 258, 259, 262, 266, 273, 274, 277, 278, 279, 284, 292, 293, 317, 320}
_PIXEL_TAGS |= {322, 323, 324, 325, 338, 339, 347, *range(512, 522), *range(529, 533)}
# The marker and the length of any JPEG segment before the first scan.
_JPEG_SEGMENT = re.compile(rb"\xff+([\xc0-\xcf\xdb-\xfe])(..)", re.DOTALL)
_EXIF_PREFIX = b"Exif\0\0"


def read_orientation(exif: bytes) -> object:
    """Return the orientation in an EXIF block or None, whatever its type and the state of the other tags."""
    tiff = exif.removeprefix(_EXIF_PREFIX)
    for tag, offset, byte_order in _tiff_entries(tiff):
        if tag == _ORIENTATION_TAG:
            (value_type,) = struct.unpack_from(f"{byte_order}H", tiff, offset + 2)
            if value_type == _TEXT_TYPE:
                return tiff[offset + 8] - ord("0")
            if value_type in _NUMBER_FORMATS:
                return struct.unpack_from(byte_order + _NUMBER_FORMATS[value_type], tiff, offset + 8)[0]
    return None


def strip_metadata(content: bytes) -> tuple[bytes, bytes]:
    """Return a file without the metadata that its decoder parses, and the EXIF block of a JPEG or PNG."""
    if content.startswith(b"\xff\xd8"):
        return _strip_jpeg(content)
    if content.startswith(b"\x89PNG"):
        return _strip_png(content)
    if content.startswith((b"II*\0", b"MM\0*")):
        return _strip_tiff(content), b""
    if content[4:8] == b"ftyp":
        # AVIF and HEIC decoders skip an item of an unknown type. These formats store rotation outside EXIF.
        return content[:4096].replace(b"\0\0Exif", b"\0\0skip", 1) + content[4096:], b""
    return content, b""


def _strip_jpeg(content: bytes) -> tuple[bytes, bytes]:
    """Drop comments and application segments, except the two that state the colour space."""
    kept, exif, offset = [content[:2]], b"", 2
    while segment := _JPEG_SEGMENT.match(content, offset):
        marker, length = segment.groups()
        offset = segment.start(2) + max(2, int.from_bytes(length))
        body = content[segment.end() : offset]
        if body.startswith(_EXIF_PREFIX) and not exif:
            exif = body
        states_colour_space = body.startswith((b"JFIF", b"Adobe")) and len(body) >= 12
        if marker < b"\xe0" or states_colour_space:
            kept.append(content[segment.start() : offset])
    return b"".join([*kept, content[offset:]]), exif


def _strip_png(content: bytes) -> tuple[bytes, bytes]:
    """Drop the optional chunks, whose names start in lower case, except the one for transparency."""
    kept, exif, offset = [content[:8]], b"", 8
    while offset + 12 <= len(content):  # A chunk's length, name and checksum take 12 bytes.
        length, name = struct.unpack_from(">I4s", content, offset)
        chunk = content[offset : offset + 12 + length]
        offset += 12 + length
        if name == b"eXIf":
            exif = chunk[8:-4]
        # "iDAT" is pixel data with a damaged name. It is kept, so that the file is refused.
        if name in (b"tRNS", b"iDAT") or not name[:1].islower():
            kept.append(chunk)
    return b"".join([*kept, content[offset:]]), exif


def _strip_tiff(content: bytes) -> bytes:
    """Overwrite the first directory with one that has only `_PIXEL_TAGS`, so that all offsets stay valid."""
    entries = list(_tiff_entries(content))
    kept = [content[offset : offset + _ENTRY_BYTES] for tag, offset, _ in entries if tag in _PIXEL_TAGS]
    if len(kept) == len(entries):
        return content
    _, first_offset, byte_order = entries[0]
    start = first_offset - 2  # A directory starts with its number of entries.
    directory = struct.pack(f"{byte_order}H", len(kept)) + b"".join(kept) + bytes(4)
    return content[:start] + directory + content[start + len(directory) :]


def _tiff_entries(tiff: bytes) -> Iterator[tuple[int, int, str]]:
    """Yield the tag, offset and byte order of each complete entry in a TIFF structure's first directory."""
    byte_order = "<" if tiff.startswith(b"II") else ">"
    with suppress(struct.error):
        magic, start = struct.unpack_from(f"{byte_order}HI", tiff, 2)
        if magic != 42:
            return
        (count,) = struct.unpack_from(f"{byte_order}H", tiff, start)
        for offset in range(start + 2, start + 2 + _ENTRY_BYTES * count, _ENTRY_BYTES):
            yield struct.unpack_from(f"{byte_order}H10x", tiff, offset)[0], offset, byte_order
