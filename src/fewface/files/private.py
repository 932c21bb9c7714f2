"""Writing a file that holds faces or their features, which are personal data."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewface.files.atomic import atomic_write
from fewface.files.gitignore import add_to_git_exclude


@contextmanager
def atomic_write_private(path: Path) -> Iterator[Path]:
    """Like `atomic_write`, for a file that only its owner may read and that Git is told to ignore."""
    path.parent.mkdir(parents=True, exist_ok=True)
    delete_leftovers(path)
    add_to_git_exclude(path.parent, glob.escape(path.name), _temporary_pattern(path))
    with atomic_write(path) as temporary:
        temporary.touch(mode=0o600)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())


def delete_leftovers(path: Path) -> None:
    """Delete the temporary files of killed writes. They may hold people who have since been removed."""
    for leftover in path.parent.glob(_temporary_pattern(path)):
        leftover.unlink()


def _temporary_pattern(path: Path) -> str:
    """Return the glob pattern of the temporary files that `atomic_write` makes for `path`."""
    return f".{glob.escape(path.name)}.????????.tmp"
