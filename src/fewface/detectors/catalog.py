"""Loading a detector by name.

A built-in detector is a module of `builtin` with a function `load`, which returns a `Detector`. If the
detector belongs to a face model, `load` is given that model's files.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fewface.errors import InputError, suggest
from fewface.loading import import_object, submodule_names
from fewface.models.catalog import MODELS
from fewface.models.locations import locate_model_files

if TYPE_CHECKING:
    from fewface.detectors.base import Detector

DEFAULT_DETECTOR = "haar"  # It comes with OpenCV, so it needs no download.
_BUILTIN_PACKAGE = "fewface.detectors.builtin"


def builtin_detectors() -> list[str]:
    """Return the built-in detectors' names. None is imported, since that may load a large library."""
    return submodule_names(_BUILTIN_PACKAGE)


def detector_files(name: str, folder: Path, weights: str | None = None) -> list[Path]:
    """Return the files of the first face model that has this detector, or none if it needs no model.

    `weights` names the model's folder. Raise `InputError` if no such model is set up.
    """
    errors = []
    for model in MODELS.values():
        if model.detector == name:
            try:
                return locate_model_files(model, weights, folder)
            except InputError as error:
                errors.append(error)
    if errors:
        raise errors[-1]
    return []


def load_detector(name: str, folder: Path, weights: str | None = None) -> "Detector":
    """Return a built-in detector, or one that calls a user's function.

    The function is named by its import path, or as ``FILE.py:name`` relative to `folder`.
    """
    if name in builtin_detectors():
        module = import_module(f"{_BUILTIN_PACKAGE}.{name}")
        detector: Detector = module.load(*detector_files(name, folder, weights))
        return detector
    if "." not in name and ":" not in name:
        raise InputError(
            f"There is no detector {name!r}. {suggest(name, builtin_detectors())} "
            "Name your own as in 'mine.py:detect'."
        )
    from fewface.detectors.user_function import detector_from_function

    return detector_from_function(name, import_object(name, folder))
