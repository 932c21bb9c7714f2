"""Arrays in a cache file, which may be missing or cut short."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewface.files.atomic import replacing


def save_arrays(path: Path, arrays: dict[str, Any], compress: bool = False) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **arrays)


def recall_arrays(path: Path, only: Sequence[str] = ()) -> dict[str, np.ndarray] | None:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            return {key: saved[key] for key in only or saved}
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile):
        return None
