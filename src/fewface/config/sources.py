"""Where a dataset lies, and how it is framed."""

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
    """A dataset's `source` for what the user typed. A folder here wins over a built-in set of its name."""
    location = Path(os.path.abspath(Path(photos).expanduser()))  # noqa: PTH100 (a link keeps its name)
    if not location.exists():
        return photos
    return f"./{os.path.relpath(location)}" if location.is_relative_to(Path.cwd()) else str(location)


def require_outside(photos: Path) -> None:
    """Refuse to work inside a folder of photos, where the reports would be read as another person."""
    if Path.cwd().is_relative_to(photos.resolve()):
        raise InputError(
            f"The current folder is inside the photos ({photos.resolve()}), so the results would be too. "
            "Run this from another folder."
        )


def crop_of(dataset: Dataset, listing: Listing) -> Literal["auto", "none", "detect"]:
    """The framing that was asked for, or else the one that the kind of dataset implies."""
    if dataset.crop or dataset.detector not in (None, *builtin_detectors()):
        return dataset.crop or "detect"
    if listing.builtin:
        return "none" if BUILTIN[listing.source].cropped else "detect"
    return "none" if listing.location.suffix.lower() in ARRAY_SUFFIXES else "auto"


class Finder(NamedTuple):
    """A detector's name and, for a model's, the setting that says where its files are."""

    detector: str = EMBEDDED
    weights: str | None = None


def finder_of(dataset: Dataset, inputs: Iterable[Input], folder: Path) -> Finder:
    """The detector that was asked for, or else that of the first face model among `inputs` that is set up."""
    for spec in inputs:
        if spec.face_model and dataset.detector in (None, spec.face_model.detector):
            with suppress(InputError):
                spec.model_files(folder)
                return Finder(spec.face_model.detector, spec.weights_folder)
    return Finder(dataset.detector or EMBEDDED)
