"""Writing a file that holds faces or their features, which are personal data."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewface.files.atomic import replacing
from fewface.files.gitignore import exclude


@contextmanager
def replacing_privately(path: Path) -> Iterator[Path]:
    """Like `replacing`, for a file that only its owner may read, and that Git is told to ignore."""
    path.parent.mkdir(parents=True, exist_ok=True)
    delete_leftovers(path)
    exclude(path.parent, glob.escape(path.name), _leftovers(path))
    with replacing(path) as temporary:
        temporary.touch(mode=0o600)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())


def delete_leftovers(path: Path) -> None:
    """What a killed run had written may hold people who have since been removed."""
    for leftover in path.parent.glob(_leftovers(path)):
        leftover.unlink()


def _leftovers(path: Path) -> str:
    return f".{glob.escape(path.name)}.????????.tmp"
