"""Preprocessing of one photo. Datasets, enrollment and identification all go through `DecodedPhoto`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewface.detectors.alignment import Face, cut
from fewface.detectors.base import Detection, Detector, main_face
from fewface.detectors.face_search import faces_in
from fewface.imaging.decode import FINE_SIDE, MAX_SIDE, Photo, read_photo
from fewface.imaging.frames import COLOUR, GREY, ImageView
from fewface.imaging.geometry import scaled, shrunk, to_grey

MAX_UNCROPPED_SIDE = 256
_SHARP_FACE = 100  # A face that is this many pixels wide gains nothing from decoding its photo more finely.


class FoundFace(NamedTuple):
    """A detection, and the decoded copy of the photo whose pixels it refers to."""

    photo: Photo
    detection: Detection

    def aligned(self) -> Face:
        return cut(self.photo.rgb, "detect", self.detection)

    @property
    def box(self) -> list[int]:
        """Return the left, top, width and height of the part inside the photo, in pixels of its file."""
        corner, size = np.array(self.detection.box[:2]), self.photo.rgb.shape[1::-1]
        low, high = (
            np.rint(end.clip(0, size) * self.photo.reduction).astype(int)
            for end in (corner, corner + self.detection.box[2:])
        )
        return [*low.tolist(), *(high - low).tolist()]


class DecodedPhoto:
    """A photo and its faces. The results depend only on the file's content and on the detector."""

    def __init__(self, source: Path | bytes, detector: Detector) -> None:
        self.photo = read_photo(source, MAX_SIDE)
        self._source, self._detector = source, detector
        self._usual_scan: Sequence[Detection] | None = None

    def upright_face(self) -> Detection | None:
        """Return the main face of the detector's usual scan, which runs only once."""
        if self._usual_scan is None:
            self._usual_scan = self._detector.usual(self.photo.rgb)
        return main_face(self._usual_scan, self.photo.rgb.shape)

    def uncropped(self, view: ImageView) -> np.ndarray:
        """Return the photo as a prepared crop. Face networks need alignment, so "head" is still aligned."""
        if view == "head":
            return cut(self.photo.rgb, "none", self.upright_face()).colour
        small = shrunk(self.photo.rgb, MAX_UNCROPPED_SIDE)
        return to_grey(small) if view == "grey" else small

    def needs_fine_copy(self) -> bool:
        """Return whether the photo was reduced in decoding, and its main face is small or missing there."""
        upright = self.upright_face()
        return self.photo.reduction > 1 and (upright is None or upright.size < _SHARP_FACE)

    def find_faces(self, down_to: float | None = None) -> list[FoundFace]:
        """Return the faces, with the main one first. `down_to`, as in `faces_in`, never changes that one."""
        photo, detector = self.photo, self._detector
        if self.needs_fine_copy():
            return self._find_in_fine_copy(down_to)
        if photo.reduction == 1 or down_to != 0:
            return [
                FoundFace(photo, face) for face in faces_in(photo.rgb, detector, down_to, self._usual_scan)
            ]
        main = FoundFace(photo, faces_in(photo.rgb, detector, None, self._usual_scan)[0])
        others = self._find_in_fine_copy(down_to)
        return [main, *(face for face in others if not _is_same(face, main))]

    def _find_in_fine_copy(self, down_to: float | None) -> list[FoundFace]:
        fine = read_photo(self._source, FINE_SIDE)
        return [FoundFace(fine, face) for face in faces_in(fine.rgb, self._detector, down_to)]


def at_fixed_size(image: np.ndarray) -> np.ndarray:
    """Scale a grey or RGB image to the size of an aligned face, in which a gallery keeps every sample."""
    return scaled(image, (GREY if image.ndim == 2 else COLOUR).shape)


def in_view(face: Face, view: str) -> np.ndarray:
    return face.grey if view == "grey" else face.colour


def _is_same(first: FoundFace, second: FoundFace) -> bool:
    in_file = [face.detection.moved(0, face.photo.reduction) for face in (first, second)]
    return in_file[0].overlaps(in_file[1])
