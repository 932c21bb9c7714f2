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
from fewface.detectors.catalog import DEFAULT_DETECTOR, builtin_detectors, detector_files
from fewface.errors import InputError
from fewface.features.base import Input
from fewface.features.network import FaceModelInput
from fewface.models.catalog import YUNET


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

    Face models are looked for among `inputs`. An ONNX model has no detector of its own and does not align a
    face again, so it gets YuNet where that is set up. Otherwise the default detector is returned.
    """
    models = [spec for spec in inputs if isinstance(spec, FaceModelInput)]
    for spec in sorted(models, key=lambda spec: spec.face_model is not None):
        detector = (spec.face_model or YUNET).detector
        if dataset.detector in (None, detector):
            with suppress(InputError):
                spec.model_files(folder)
                detector_files(detector, folder, spec.weights_folder)
                return DetectorChoice(detector, spec.weights_folder)
    return DetectorChoice(dataset.detector or DEFAULT_DETECTOR)
