"""How a gallery's photos, and so its probes, become the images that an input takes."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from fewface.datasets.content import read_records
from fewface.datasets.faces import Crops, Faces
from fewface.datasets.listing import Listing
from fewface.datasets.measuring import Reader
from fewface.detectors.base import Detection, Detector
from fewface.detectors.catalog import EMBEDDED, builtin_detectors, load_detector
from fewface.detectors.framing import Face, cut, decide, frame
from fewface.detectors.search import faces_in
from fewface.errors import InputError
from fewface.features.base import View
from fewface.imaging.frames import COLOUR, GREY
from fewface.imaging.geometry import scaled
from fewface.imaging.threads import thread_count
from fewface.kernels.pool import pool_of
from fewface.loading import locate


@dataclass(frozen=True)
class Framing:
    """With the crop "auto" nothing is decided: each set of photos, and each probe, is judged on its own."""

    crop: Literal["auto", "none", "detect"]
    detector: str = EMBEDDED
    folder: Path = field(default_factory=Path)  # that a user's detector, or `weights`, is found from
    weights: str | None = None  # the folder of a model's detector

    @property
    def foreign_code(self) -> list[str]:
        return [] if self.detector in builtin_detectors() else [self.detector]

    def finds_as(self, other: "Framing") -> bool:
        """Whether both name one detector, however its path is spelt."""
        return self._origin == other._origin

    def crops_of(
        self, listing: Listing, views: Collection[View], rivals: bool = False, read: Reader = read_records
    ) -> Crops:
        images = [view for view in views if view != "rows"]
        return Crops(listing, self.crop, None, images, self._detect, rivals, read)

    def faces_of(
        self, rgb: np.ndarray, views: Collection[View], every: bool = False
    ) -> tuple[list[Detection], dict[View, np.ndarray]]:
        """A photo's faces, and each view of the main one or of `every` one. Without any, the whole photo."""
        crop = self.crop
        if crop == "auto":
            crop = "none" if _small_grey_portrait(rgb) else decide([rgb], self._detect).crop
        if crop == "none":
            faces = [Detection((0, 0, rgb.shape[1], rgb.shape[0]))]
            framed = {view: [frame(rgb, crop, self._detect, view == "head")] for view in views}
        else:
            faces, cuts = self._found(rgb, every)
            framed = dict.fromkeys(views, cuts or [cut(rgb, crop, None)])
        return faces, {view: np.stack([image_in(view, face) for face in own]) for view, own in framed.items()}

    def _found(self, rgb: np.ndarray, every: bool) -> tuple[list[Detection], list[Face]]:
        """Where it can, another thread looks for the other faces while the main one is aligned."""
        detector = self._detect
        if every or not detector.parallel or thread_count() == 1:
            faces = faces_in(rgb, detector, down_to=0)
            return faces, [cut(rgb, "detect", face) for face in faces[: None if every else 1]]
        first = detector.usual(rgb)
        with_others = pool_of(1).submit(faces_in, rgb, detector, 0, first)
        cuts = [cut(rgb, "detect", face) for face in faces_in(rgb, detector, None, first)[:1]]
        return with_others.result(), cuts

    @cached_property
    def _detect(self) -> Detector:
        with suppress(InputError):  # on another machine the weights lie elsewhere
            if self.weights:
                return load_detector(self.detector, self.folder, self.weights)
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


def sized(crops: Crops, view: View) -> Faces:
    """A set's faces in the size that `Framing.faces_of` gives them."""
    assert view != "rows"
    shape = (GREY if view == "grey" else COLOUR).shape
    return crops.about(view)._replace(images=np.stack([scaled(image, shape) for image in crops.images(view)]))


def image_in(view: View, face: Face) -> np.ndarray:
    return face.grey if view == "grey" else face.colour
