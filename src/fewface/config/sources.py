"""Resolving a dataset's settings: its path, whether its faces are aligned, and by which detector."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from fewface.config.schema import DatasetSection
from fewface.datasets.catalog import BUILTIN_DATASETS
from fewface.datasets.listing.array_file import ARRAY_SUFFIXES
from fewface.datasets.listing.records import Listing
from fewface.detectors.catalog import DEFAULT_DETECTOR, builtin_detectors
from fewface.errors import InputError
from fewface.features.base import Input


def resolve_dataset_source(photos: str) -> str:
    """Return a dataset's `source` for a name or path that the user typed.

    A folder or file that exists is preferred to a built-in dataset of the same name.
    """
    location = Path(os.path.abspath(Path(photos).expanduser()))  # noqa: PTH100 (a link keeps its name)
    if not location.exists():
        return photos
    return f"./{os.path.relpath(location)}" if location.is_relative_to(Path.cwd()) else str(location)


def require_cwd_outside(photos: Path) -> None:
    """Raise an error if the current folder is inside `photos`, where reports would be read as a person."""
    if Path.cwd().is_relative_to(photos.resolve()):
        raise InputError(
            f"The current folder is inside the photos ({photos.resolve()}), so the results would be too. "
            "Run this from another folder."
        )


def crop_mode_for_dataset(dataset: DatasetSection, listing: Listing) -> Literal["auto", "none", "detect"]:
    """Return the `crop` setting that was asked for, or else the default for this kind of dataset.

    Naming a detector that is not built in implies ``detect``.
    """
    if dataset.crop or dataset.detector not in (None, *builtin_detectors()):
        return dataset.crop or "detect"
    if listing.builtin:
        return "none" if BUILTIN_DATASETS[listing.source].cropped else "detect"
    return "none" if listing.location.suffix.lower() in ARRAY_SUFFIXES else "auto"


class DetectorChoice(NamedTuple):
    """The detector that a dataset is preprocessed with."""

    detector: str = DEFAULT_DETECTOR
    weights: str | None = None  # For a face model's detector, the setting that says where its files are.


def detector_for_dataset(dataset: DatasetSection, inputs: Iterable[Input], folder: Path) -> DetectorChoice:
    """Return the detector that was asked for, or else that of the first face model that is set up.

    Face models are looked for among `inputs`. Without either, the default detector is returned.
    """
    for spec in inputs:
        if spec.face_model and dataset.detector in (None, spec.face_model.detector):
            with suppress(InputError):
                spec.model_files(folder)
                return DetectorChoice(spec.face_model.detector, spec.weights_folder)
    return DetectorChoice(dataset.detector or DEFAULT_DETECTOR)
