"""Getting past metadata that is oddly typed or broken, which says nothing against the pixels."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

_ORIENTATION = 274
_NUMBER_TYPES = {1: "B", 3: "H", 4: "I", 6: "b", 7: "B", 8: "h", 9: "i", 11: "f"}
_TEXT_TYPE = 2
# The TIFF tags that describe the pixels and where they lie.
_TIFF_TAGS = {
    *(254, 256, 257, 258, 259, 262, 266, 273, _ORIENTATION, 277, 278, 279, 284, 292, 293, 317, 320),
    *(322, 323, 324, 325, 338, 339, 347, *range(512, 522), *range(529, 533)),
}
_JPEG_SEGMENT = re.compile(rb"\xff+([\xc0-\xcf\xdb-\xfe])(..)", re.DOTALL)  # any before the first scan
_EXIF = b"Exif\0\0"


def _tags(tiff: bytes) -> Iterator[tuple[int, int, str]]:
    """The number, position and byte order of the tags in a TIFF structure's first directory."""
    order = "<" if tiff.startswith(b"II") else ">"
    with suppress(struct.error):
        magic, start = struct.unpack_from(f"{order}HI", tiff, 2)
        (count,) = struct.unpack_from(f"{order}H", tiff, start) if magic == 42 else (0,)
        for at in range(start + 2, start + 2 + 12 * count, 12):
            yield struct.unpack_from(f"{order}H10x", tiff, at)[0], at, order


def orientation(exif: bytes) -> object:
    """The orientation in an EXIF block, whatever its type and the state of the other tags."""
    tiff = exif.removeprefix(_EXIF)
    for tag, at, order in _tags(tiff):
        (kind,) = struct.unpack_from(f"{order}H", tiff, at + 2)
        if tag == _ORIENTATION and kind == _TEXT_TYPE:
            return tiff[at + 8] - ord("0")
        if tag == _ORIENTATION and kind in _NUMBER_TYPES:
            return struct.unpack_from(order + _NUMBER_TYPES[kind], tiff, at + 8)[0]
    return None


def stripped(content: bytes) -> tuple[bytes, bytes]:
    """A file without the metadata that its decoder parses, and the EXIF block that it had."""
    if content.startswith(b"\xff\xd8"):
        return _strip_jpeg(content)
    if content.startswith(b"\x89PNG"):
        return _strip_png(content)
    if content.startswith((b"II*\0", b"MM\0*")):
        return _strip_tiff(content), b""
    if content[4:8] == b"ftyp":  # HEIC and AVIF pass over an item of an unknown type, and turn without EXIF
        return content[:4096].replace(b"\0\0Exif", b"\0\0skip", 1) + content[4096:], b""
    return content, b""


def _strip_jpeg(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, at = [content[:2]], b"", 2
    while segment := _JPEG_SEGMENT.match(content, at):
        at = segment.start(2) + max(2, int.from_bytes(segment[2]))
        body = content[segment.end() : at]
        if body.startswith(_EXIF):
            exif = exif or body
        if segment[1] < b"\xe0" or (body.startswith((b"JFIF", b"Adobe")) and len(body) >= 12):  # colour space
            kept.append(content[segment.start() : at])
    return b"".join([*kept, content[at:]]), exif


def _strip_png(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, at = [content[:8]], b"", 8
    while at + 12 <= len(content):
        length, name = struct.unpack_from(">I4s", content, at)
        chunk, at = content[at : at + 12 + length], at + 12 + length
        if name == b"eXIf":
            exif = chunk[8:-4]
        if name == b"tRNS" or name == b"iDAT" or not name[:1].islower():
            kept.append(chunk)
    return b"".join([*kept, content[at:]]), exif


def _strip_tiff(content: bytes) -> bytes:
    tags = list(_tags(content))
    kept = [content[at : at + 12] for tag, at, _ in tags if tag in _TIFF_TAGS]
    if len(kept) == len(tags):
        return content
    _, first, order = tags[0]
    directory = struct.pack(f"{order}H", len(kept)) + b"".join(kept) + bytes(4)
    return content[: first - 2] + directory + content[first - 2 + len(directory) :]
