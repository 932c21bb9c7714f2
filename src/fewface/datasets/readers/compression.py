"""Reading a single file that may be compressed or in a tar archive, within a size limit."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from fewface.errors import InputError
from fewface.text import join_truncated

# Safety limits, which docs/datasets.md states. A file may unpack to the larger of the first two.
MIN_UNPACKED_LIMIT = 16_000_000
MAX_EXPANSION = 100  # Times the size of the file.
_MAX_TAR_ENTRIES = 100

_OPENER_BY_SIGNATURE: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_PACKING_SUFFIX = re.compile(r"(?<=.)(\.tar)?\.(gz|bz2|xz|tgz|tbz2?|txz|tar)$", re.IGNORECASE)
_CHUNK_BYTES = 2**20


def without_packing_suffix(path: Path) -> Path:
    """Return a path without a suffix such as ``.gz`` or ``.tar.bz2``.

    >>> without_packing_suffix(Path("scores.csv.tar.gz")).name
    'scores.csv'
    """
    return path.with_name(_PACKING_SUFFIX.sub("", path.name))


def read_unpacked(path: Path, limit: int) -> bytes:
    """Return a file's content, of at most `limit` bytes. Packing is recognized by content, not by name."""
    size = path.stat().st_size
    if size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 10**6:,} MB.")
    unpacked_limit = min(limit, max(MIN_UNPACKED_LIMIT, MAX_EXPANSION * size))

    def check_size(n_bytes: int) -> None:
        if n_bytes > unpacked_limit:
            raise InputError(
                f"{path} unpacks to more than the limit, which is {limit // 10**6:,} MB and, beyond "
                f"{MIN_UNPACKED_LIMIT // 10**6} MB, {MAX_EXPANSION} times its own size."
            )

    content = path.read_bytes()
    opener = next(
        (opener for start, opener in _OPENER_BY_SIGNATURE.items() if re.match(start, content)), None
    )
    try:
        if opener:
            with opener(path) as file, io.BytesIO() as unpacked:
                while unpacked.write(file.read(_CHUNK_BYTES)):
                    check_size(unpacked.tell())
                content = unpacked.getvalue()
        is_tar = content[257:265] in (b"ustar\x0000", b"ustar  \x00")
        return _only_file_in_tar(content, path, check_size) if is_tar else content
    except (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
        raise InputError(f"{path} is damaged or cut short, and cannot be unpacked.") from error


def _only_file_in_tar(content: bytes, path: Path, check_size: Callable[[int], None]) -> bytes:
    """Return the content of a tar archive's one file. Hidden files, such as macOS adds, do not count."""
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        entries = list(islice(archive, _MAX_TAR_ENTRIES))
        files = [entry for entry in entries if entry.isfile() and not Path(entry.name).name.startswith(".")]
        if len(files) != 1 or len(entries) == _MAX_TAR_ENTRIES:
            names = join_truncated([entry.name for entry in entries]) or "nothing"
            raise InputError(
                f"{path} must hold exactly one file, and it holds {names}. Unpack it, and name the files."
            )
        check_size(files[0].size)  # A sparse file can be far larger than its archive.
        file = archive.extractfile(files[0])
        assert file is not None
        return file.read()
