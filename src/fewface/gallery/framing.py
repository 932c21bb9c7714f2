"""How a gallery's photos, and so its probes, become the images that an input takes."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from fewface.datasets.faces import Faces, load_faces
from fewface.datasets.listing import Listing
from fewface.detectors.base import Detector
from fewface.detectors.catalog import builtin_detectors, load_detector
from fewface.detectors.framing import Face, decide, frame
from fewface.features.base import View
from fewface.imaging.frames import COLOUR, GREY
from fewface.imaging.geometry import scaled
from fewface.loading import locate


@dataclass(frozen=True)
class Framing:
    """With the crop "auto" nothing is decided: each set of photos, and each probe, is judged on its own."""

    crop: Literal["auto", "none", "detect"]
    detector: str = "haar"
    folder: Path = field(default_factory=Path)  # that a user's detector is found from

    @property
    def foreign_code(self) -> list[str]:
        return [] if self.detector in builtin_detectors() else [self.detector]

    def finds_as(self, other: "Framing") -> bool:
        """Whether both name one detector, however its path is spelt."""
        return self._origin == other._origin

    def of_set(self, listing: Listing, view: View) -> Faces:
        assert view != "rows"
        faces = load_faces(listing, self.crop, None, view, self._detect)
        shape = (GREY if view == "grey" else COLOUR).shape  # as `of_photo` gives them
        return faces._replace(images=np.stack([scaled(image, shape) for image in faces.images]))

    def of_photo(self, rgb: np.ndarray, view: View) -> tuple[np.ndarray, bool]:
        """The image, and whether it counts as a face."""
        crop = self.crop
        if crop == "auto":
            crop = "none" if _small_grey_portrait(rgb) else decide([rgb], self._detect).crop
        face = frame(rgb, crop, self._detect, view == "head")
        return image_in(view, face), bool(face.found)

    @cached_property
    def _detect(self) -> Detector:
        return load_detector(self.detector, self.folder)

    @property
    def _origin(self) -> tuple[str, list[Path]]:
        name, folders = locate(self.detector, self.folder)
        return name, [folder.resolve() for folder in folders if ".py:" in self.detector]

    def __str__(self) -> str:
        return {
            "none": "images are taken whole, as prepared face crops",
            "detect": f"faces are found and aligned by {self.detector}",
            "auto": "each photo is framed on its own, until `enroll --crop` settles it",
        }[self.crop]


WHOLE = Framing("none")


def _small_grey_portrait(rgb: np.ndarray) -> bool:
    """Version 1 galleries took these whole, and so named crops that are too dark for a face to be found."""
    height, width = rgb.shape[:2]
    return 1.05 * width <= height <= min(400, 1.5 * width) and np.ptp(rgb, axis=2).mean() < 2


def image_in(view: View, face: Face) -> np.ndarray:
    return face.grey if view == "grey" else face.colour
