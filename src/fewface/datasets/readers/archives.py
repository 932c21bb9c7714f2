"""Listing, reading and hashing the files in a folder, a zip or a tar archive. Nothing is unpacked to disk."""

import hashlib
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from fewface.datasets.file_memo import memoized_per_file
from fewface.errors import InputError
from fewface.files.atomic import sha256_of

ARCHIVE_SUFFIXES = (".zip", ".tgz", ".tar.gz", ".tar")
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"}


def unreadable_files_error(problems: Mapping[str, str], location: Path) -> InputError:
    """Return one error for all the files that cannot be used, given the reason for each by its name."""
    lines = "".join(f"\n  {name}: {problem}" for name, problem in problems.items())
    count = "1 file" if len(problems) == 1 else f"{len(problems)} files"
    return InputError(f"{count} in {location} cannot be read. Replace or remove:{lines}")


def _is_hidden_or_system(part: str) -> bool:
    return (part.startswith(".") and part != ".") or part.lower() in _SYSTEM_NAMES


def walk_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[str]:
    """Yield the relative path of every file under a folder, apart from hidden and system files.

    Links are followed. `ancestors` are the resolved folders above this one, by which a loop is noticed.
    """
    resolved = folder.resolve()
    if resolved in ancestors:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_hidden_or_system(entry.name):
                continue
            if entry.is_dir():
                yield from (
                    f"{entry.name}/{name}" for name in walk_files(folder / entry.name, (*ancestors, resolved))
                )
            else:
                yield entry.name


def read_archive(archive: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each member whose name is `wanted`, in one pass over the archive."""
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
            f"{archive} is not a complete zip or tar archive. Replace it with a good copy, or delete it."
        ) from error


def _hash_members(archive: Path) -> dict[str, str]:
    members = read_archive(archive, lambda name: not any(map(_is_hidden_or_system, name.split("/"))))
    return {name: hashlib.sha256(content).hexdigest() for name, content in members}


def hash_archive(archive: Path, cache: Path) -> dict[str, str]:
    """Return the SHA-256 of each member by name, apart from hidden and system files. The result is cached."""
    return memoized_per_file(_hash_members, [archive], archive, cache)[0]


def hash_files(folder: Path, names: Iterable[str], owner: Path, cache: Path) -> dict[str, str]:
    """Return the SHA-256 of each named file in a folder.

    The hashes are cached under `cache`, in one file for `owner`, which is the path of their dataset.
    """
    paths = {name: folder / name for name in names}
    if unopenable := sorted(name for name, path in paths.items() if not os.access(path, os.R_OK)):
        raise unreadable_files_error(dict.fromkeys(unopenable, "no permission, or a link to nothing"), folder)
    return dict(zip(paths, memoized_per_file(sha256_of, list(paths.values()), owner, cache), strict=True))
