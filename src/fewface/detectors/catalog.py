"""The detectors by name. A built-in one is a file of this package with a function `detect`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fewface.errors import InputError, suggest

if TYPE_CHECKING:
    from fewface.detectors.base import Detector


def builtin_detectors() -> list[str]:
    """Their names. The files are read as text, since importing one may load a large library."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return [file.stem for file in files if "\ndef detect(" in file.read_text("utf-8")]


def load_detector(name: str, folder: Path) -> "Detector":
    """A built-in detector, or a user's function, named as ``FILE.py:name`` in `folder` or by import path."""
    if name in builtin_detectors():
        detector: Detector = import_module(f"fewface.detectors.{name}").detect
        return detector
    if not set(name) & set(".:"):
        raise InputError(
            f"There is no detector {name!r}. {suggest(name, builtin_detectors())} "
            "Name your own as in 'mine.py:detect'."
        )
    from fewface.detectors.own import OwnDetector
    from fewface.loading import load

    return OwnDetector(name, load(name, folder))
