"""Resolving a dataset's settings: its path, whether its faces are aligned, and by which detector."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from fewface.config.schema import Dataset
from fewface.datasets.catalog import BUILTIN
from fewface.datasets.listing.array_file import ARRAY_SUFFIXES
from fewface.datasets.listing.records import Listing
from fewface.detectors.catalog import EMBEDDED, builtin_detectors
from fewface.errors import InputError
from fewface.features.base import Input


def source_of(photos: str) -> str:
    """Return a dataset's `source` for a name or path that the user typed.

    A folder or file that exists is preferred to a built-in dataset of the same name.
    """
    location = Path(os.path.abspath(Path(photos).expanduser()))  # noqa: PTH100 (a link keeps its name)
    if not location.exists():
        return photos
    return f"./{os.path.relpath(location)}" if location.is_relative_to(Path.cwd()) else str(location)


def require_outside(photos: Path) -> None:
    """Raise an error if the current folder is inside `photos`, where reports would be read as a person."""
    if Path.cwd().is_relative_to(photos.resolve()):
        raise InputError(
            f"The current folder is inside the photos ({photos.resolve()}), so the results would be too. "
            "Run this from another folder."
        )


def crop_of(dataset: Dataset, listing: Listing) -> Literal["auto", "none", "detect"]:
    """Return the `crop` setting that was asked for, or else the default for this kind of dataset.

    Naming a detector that is not built in implies ``detect``.
    """
    if dataset.crop or dataset.detector not in (None, *builtin_detectors()):
        return dataset.crop or "detect"
    if listing.builtin:
        return "none" if BUILTIN[listing.source].cropped else "detect"
    return "none" if listing.location.suffix.lower() in ARRAY_SUFFIXES else "auto"


class Finder(NamedTuple):
    """The detector that a dataset is preprocessed with."""

    detector: str = EMBEDDED
    weights: str | None = None  # For a face model's detector, the setting that says where its files are.


def finder_of(dataset: Dataset, inputs: Iterable[Input], folder: Path) -> Finder:
    """Return the detector that was asked for, or else that of the first face model that is set up.

    Face models are looked for among `inputs`. Without either, the default detector is returned.
    """
    for spec in inputs:
        if spec.face_model and dataset.detector in (None, spec.face_model.detector):
            with suppress(InputError):
                spec.model_files(folder)
                return Finder(spec.face_model.detector, spec.weights_folder)
    return Finder(dataset.detector or EMBEDDED)
