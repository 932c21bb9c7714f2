"""The preprocessing settings of a gallery, applied to its enrolled photos and to its probes."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fewface.datasets.content import read_record_images
from fewface.datasets.listing.records import Listing
from fewface.detectors.alignment import choose_crop_for_photo, crop_face
from fewface.detectors.base import Detection, Detector
from fewface.detectors.catalog import DEFAULT_DETECTOR, builtin_detectors, detector_files, load_detector
from fewface.errors import InputError
from fewface.imaging.decode import PhotoSource
from fewface.imaging.frames import ImageView
from fewface.loading import split_import_path
from fewface.recognition.preprocessing.dataset import PreprocessedDataset
from fewface.recognition.preprocessing.photo import DecodedPhoto, FoundFace, at_fixed_size, in_view
from fewface.recognition.preprocessing.photo_cache import Reader


class Preprocessed(NamedTuple):
    """The box of each face that was found, with the main one first, and a stack of face images for each view.

    If no face was found, `boxes` is empty and the stacks hold the whole photo.
    """

    boxes: list[list[int]]
    images: dict[ImageView, np.ndarray]


@dataclass(frozen=True)
class Preprocessor:
    """Turns photos into face images of a fixed size. The crop "auto" decides for each photo alone."""

    crop: Literal["auto", "none", "detect"]
    detector: str = DEFAULT_DETECTOR
    folder: Path = field(default_factory=Path)  # Where the path of a user's detector, or `weights`, starts.
    weights: str | None = None  # The folder of a face model's detector.
    crop_inferred: bool = False  # Whether fewface chose `crop` from the first photos, and not the user.

    def preprocess(
        self, source: PhotoSource, views: Collection[ImageView], all_faces: bool = False
    ) -> Preprocessed:
        """Decode a photo, and align its main face or all its faces.

        Without `all_faces`, the search ends once it is sure of the main face, and so may miss smaller ones.
        """
        decoded = DecodedPhoto(source, self.loaded_detector)
        if self._crop_for(decoded) == "none":
            height, width = decoded.photo.rgb.shape[:2]
            whole = FoundFace(decoded.photo, Detection((0, 0, width, height)))
            return Preprocessed([whole.box], {v: at_fixed_size(decoded.uncropped(v))[None] for v in views})
        faces = decoded.find_faces(down_to=0 if all_faces else None)
        if not faces:
            whole_photo = crop_face(decoded.photo.rgb, "detect", None)
            return Preprocessed([], {view: in_view(whole_photo, view)[None] for view in views})
        wanted = faces if all_faces else faces[:1]
        images = {view: np.stack([face.aligned_in(view) for face in wanted]) for view in views}
        return Preprocessed([face.box for face in faces], images)

    def preprocess_all(
        self, listing: Listing, views: Collection[ImageView], read: Reader = read_record_images
    ) -> PreprocessedDataset:
        """Preprocess a set of photos, and keep the other prominent faces of each photo too."""
        return PreprocessedDataset(
            listing, self.crop, None, views, self.loaded_detector, True, read, fixed_size=True
        )

    @cached_property
    def loaded_detector(self) -> Detector:
        """Return the detector. If the stored folder lacks its files, this machine's own copy is used."""
        try:
            detector_files(self.detector, self.folder, self.weights)
        except InputError:
            return load_detector(self.detector, self.folder)
        return load_detector(self.detector, self.folder, self.weights)

    @property
    def foreign_code(self) -> list[str]:
        """Return the detector's import path if it is a user's function."""
        return [] if self.detector in builtin_detectors() else [self.detector]

    def has_detector(self, detector: str, folder: Path) -> bool:
        """Return whether `detector`, named from `folder`, is this one, however its path is spelled."""

        def origin(name: str, start: Path) -> tuple[str, list[Path]]:
            dotted_name, folders = split_import_path(name, start)
            return dotted_name, [place.resolve() for place in folders if ".py:" in name]

        return origin(detector, folder) == origin(self.detector, self.folder)

    def _crop_for(self, decoded: DecodedPhoto) -> str:
        """Return the crop setting that applies to one photo."""
        if self.crop != "auto":
            return self.crop
        return choose_crop_for_photo(decoded.photo.rgb, decoded.upright_face(), self.loaded_detector)

    def __str__(self) -> str:
        return {
            "none": "images are used uncropped, as prepared face crops",
            "detect": f"faces are found and aligned by {self.detector}",
            "auto": "each photo is aligned or used uncropped as needed, until `enroll --crop` is given",
        }[self.crop]
