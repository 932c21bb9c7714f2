"""Choosing a gallery's preprocessing, and keeping it the same for everyone in the gallery."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewface.config.grid_points import list_used_inputs
from fewface.config.params import ParamsFile
from fewface.config.schema import DatasetSection
from fewface.config.sources import crop_mode_for_dataset, detector_for_dataset
from fewface.datasets.listing.records import Listing
from fewface.detectors.alignment import crop_face
from fewface.detectors.base import main_face
from fewface.detectors.catalog import builtin_detectors
from fewface.errors import InputError
from fewface.gallery.contents import GalleryContents
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Recognizer, join_parts, split_parts

_PORTRAIT_FILL = 0.8  # ORL's heads all fill more of their images than this, and most portraits fill less.


class PhotoSettings(NamedTuple):
    """How the user wants photos to be read, and the folder that their detector's path starts from."""

    dataset: DatasetSection
    folder: Path

    @classmethod
    def of(cls, photos: str | None, file: ParamsFile | None, **options: str | None) -> "PhotoSettings":
        """Return the options, completed by the params file's dataset if that is the same as `photos`."""
        given = {key: value for key, value in options.items() if value}
        if file and photos:
            for name, dataset in file.params.datasets.items():
                source = file.folder / Path(dataset.source or name).expanduser()
                if source.resolve() == Path(photos).expanduser().resolve():
                    folder = Path.cwd() if "detector" in given else file.folder.absolute()
                    return cls(dataset.model_copy(update=given), folder)
        return cls(DatasetSection.model_validate(given), Path.cwd())

    def new_preprocessor(self, listing: Listing, file: ParamsFile, methods: list[Recognizer]) -> Preprocessor:
        """Return a new gallery's preprocessor. The file's first face model supplies the default detector."""
        inputs = [*(part for method in methods for part in method.input.parts), *list_used_inputs(file)]
        detector, weights = detector_for_dataset(self.dataset, inputs, file.folder)
        folder = file.folder.absolute() if detector in builtin_detectors() else self.folder
        return Preprocessor(crop_mode_for_dataset(self.dataset, listing), detector, folder, weights)

    def reconciled_with(self, preprocessor: Preprocessor) -> Preprocessor:
        """Return an existing gallery's preprocessor. Refuse settings that contradict it."""
        crop, detector = self.dataset.crop, self.dataset.detector
        if crop not in (None, "auto") and preprocessor.crop in ("auto", crop):
            preprocessor = replace(preprocessor, crop=crop, crop_inferred=False)
        if crop not in (None, "auto", preprocessor.crop):
            conflict = f"the crop {crop!r}"
        elif detector and not preprocessor.has_detector(detector, self.folder):
            conflict = f"the detector {detector!r}"
        else:
            return preprocessor
        raise InputError(
            f"In this gallery {preprocessor}, and faces that are aligned in two ways cannot be compared. "
            f"For {conflict}, enroll everyone into a new gallery."
        )


def is_portrait(fill: np.ndarray) -> np.ndarray:
    """Mark the photos whose face fills so little of them that, uncropped, hair and clothes would match."""
    return (fill > 0) & (fill < _PORTRAIT_FILL)


def with_aligned_samples(gallery: GalleryContents) -> GalleryContents | None:
    """Return a gallery of uncropped images with their faces aligned, or None if that is not possible."""
    preprocessor, parts = gallery.preprocessor, []
    for part, samples in zip(gallery.recognizer.parts, split_parts(gallery.samples), strict=True):
        if part.input.view == "head":  # A face network's input is aligned in either case.
            parts.append(samples)
        elif part.input.is_expensive:  # A user's features cannot be turned back into a photo.
            return None
        else:
            images = [np.dstack([grey] * 3) for grey in samples]
            faces = [main_face(preprocessor.loaded_detector.scan_upright(rgb), rgb.shape) for rgb in images]
            if None in faces:
                return None
            parts.append(
                np.stack(
                    [crop_face(rgb, "detect", face).grey for rgb, face in zip(images, faces, strict=True)]
                )
            )
    return gallery.edited(samples=join_parts(parts), preprocessor=replace(preprocessor, crop="detect"))
