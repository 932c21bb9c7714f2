"""Finding the files that a gallery names, after it has moved with or without them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

# Values that depend on no folder: nothing, a variable, an absolute path, one of fewface's names, or a hash.
_NOT_RELATIVE = re.compile(r"$|[$~/\\]|\w:[/\\]|fewface\.|[\da-f]{64}")


def store_folder(settings: dict[str, Any], folder: Path, gallery: Path) -> dict[str, Any]:
    """Return settings to store, with their `folder` both relative to the gallery and as an absolute path."""
    folders = []
    if any(_relative_names(settings)):
        with suppress(ValueError):  # Windows has no path from one drive to another.
            folders.append(Path(os.path.relpath(folder.resolve(), gallery.parent)).as_posix())
        folders.append(str(folder.absolute()))
    return settings | {"folders": folders}


def restore_folder(stored: dict[str, Any], gallery: Path) -> dict[str, Any]:
    """Return stored settings with the `folder` in which most of the files that they name exist.

    The candidates are the stored folders, and then the gallery's own.
    """
    settings = {key: value for key, value in stored.items() if key != "folders"}
    folders = [Path(os.path.normpath(gallery.parent / name)) for name in [*stored["folders"], "."]]
    names = list(_relative_names(settings))
    # Unlike pathlib, os.path.exists raises no error for text that cannot be a path.
    n_present = [sum(os.path.exists(folder / name) for name in names) for folder in folders]  # noqa: PTH110
    return settings | {"folder": folders[n_present.index(max(n_present))]}


def _relative_names(settings: dict[str, Any]) -> Iterator[str]:
    """Yield the files and packages that the settings may name relative to their folder."""
    for key, value in settings.items():
        if key in ("joins", "inputs") and isinstance(value, list):
            yield from (name for item in value if isinstance(item, dict) for name in _relative_names(item))
        elif key in ("recipe", "input", "transformers") or (isinstance(value, dict) and "estimator" in value):
            yield from _relative_names(value)
        elif isinstance(value, str) and not _NOT_RELATIVE.match(value):
            path = value.replace("\\", "/")
            if key in ("weights", "path"):
                yield path
            elif key in ("estimator", "function", "detector") and re.search("[.:]", path):
                file, module = path.rpartition(":")[0], re.split("[.:]", path)[0]
                yield from [file] if file.endswith(".py") else [module, f"{module}.py"]
