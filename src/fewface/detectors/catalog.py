"""The detectors by name. A built-in one is a module of `builtin` with a function `load`.

That takes the files of the model whose detector it is, if there is one, and gives a `Detector`.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fewface.errors import InputError, suggest
from fewface.loading import load, module_names
from fewface.models.catalog import MODELS
from fewface.models.locations import files_of

if TYPE_CHECKING:
    from fewface.detectors.base import Detector

EMBEDDED = "haar"
_BUILTIN = "fewface.detectors.builtin"


def builtin_detectors() -> list[str]:
    """Return the built-in detectors' names. None is imported, since that may load a large library."""
    return module_names(_BUILTIN)


def detector_files(name: str, folder: Path, weights: str | None = None) -> list[Path]:
    """Those of its model, whose folder is `weights`. Raises `InputError` if that is not set up."""
    models = (model for model in MODELS.values() if model.detector == name)
    return [file for model in models for file in files_of(model, weights, folder)]


def load_detector(name: str, folder: Path, weights: str | None = None) -> "Detector":
    """A built-in detector, or a user's function, named as ``FILE.py:name`` in `folder` or by import path."""
    if name in builtin_detectors():
        module = import_module(f"{_BUILTIN}.{name}")
        detector: Detector = module.load(*detector_files(name, folder, weights))
        return detector
    if not set(name) & set(".:"):
        raise InputError(
            f"There is no detector {name!r}. {suggest(name, builtin_detectors())} "
            "Name your own as in 'mine.py:detect'."
        )
    from fewface.detectors.user_function import own_detector

    return own_detector(name, load(name, folder))
