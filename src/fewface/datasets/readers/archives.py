"""Reading files out of a folder, a zip or a tar archive alike. Archives are never unpacked to disk."""

import hashlib
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from fewface.datasets.file_memo import remembered
from fewface.errors import InputError
from fewface.files.atomic import sha256_of

ARCHIVE_SUFFIXES = (".zip", ".tgz", ".tar.gz", ".tar")
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"}


def unreadable(problems: Mapping[str, str], location: Path) -> InputError:
    """One error for all the files that cannot be used, given the reason for each."""
    lines = "".join(f"\n  {name}: {problem}" for name, problem in problems.items())
    count = "1 file" if len(problems) == 1 else f"{len(problems)} files"
    return InputError(f"{count} in {location} cannot be read. Replace or remove:{lines}")


def _is_litter(part: str) -> bool:
    return (part.startswith(".") and part != ".") or part.lower() in _SYSTEM_NAMES


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Name every file under a folder, through links, but not hidden or system files."""
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_litter(entry.name):
                continue
            if entry.is_dir():
                yield from (f"{entry.name}/{name}" for name in walk(folder / entry.name, (*above, real)))
            else:
                yield entry.name


def read_archive(archive: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """Give the name and content of each wanted member, in one pass."""
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                for entry in zipped.infolist():
                    if not entry.is_dir() and wanted(entry.filename):
                        yield entry.filename, zipped.read(entry)
        else:
            with tarfile.open(archive) as tarred:
                for member in tarred:
                    if member.isfile() and wanted(member.name) and (content := tarred.extractfile(member)):
                        yield member.name, content.read()
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InputError(
            f"{archive} is not a whole zip or tar archive. Replace it with a good copy, or delete it."
        ) from error


def _hash_members(archive: Path) -> dict[str, str]:
    members = read_archive(archive, lambda name: not any(map(_is_litter, name.split("/"))))
    return {name: hashlib.sha256(content).hexdigest() for name, content in members}


def hash_archive(archive: Path, cache: Path) -> dict[str, str]:
    """The SHA-256 of every member but hidden and system files."""
    return remembered(_hash_members, [archive], archive, cache)[0]


def hash_files(folder: Path, names: Iterable[str], owner: Path, cache: Path) -> dict[str, str]:
    """The SHA-256 of the named files of a folder."""
    paths = {name: folder / name for name in names}
    if closed := sorted(name for name, path in paths.items() if not os.access(path, os.R_OK)):
        raise unreadable(dict.fromkeys(closed, "no permission, or a link to nothing"), folder)
    return dict(zip(paths, remembered(sha256_of, list(paths.values()), owner, cache), strict=True))
