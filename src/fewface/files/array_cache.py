"""Caching arrays in .npz files, where a missing or damaged file only counts as a cache miss."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewface.files.atomic import atomic_write


def save_arrays(path: Path, arrays: dict[str, Any], compress: bool = False) -> None:
    """Write named arrays to an .npz file in one atomic step."""
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        save = np.savez_compressed if compress else np.savez
        save(file, **arrays)


def load_cached_arrays(path: Path, only: Sequence[str] = ()) -> dict[str, np.ndarray] | None:
    """Return a file's arrays, or `only` the named ones. Return None if any cannot be read."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            return {key: saved[key] for key in only or saved}
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile):
        return None
