"""Preprocessing of one photo. Datasets, enrollment and identification all go through `DecodedPhoto`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewface.detectors.alignment import FaceCrops, align_face, crop_face
from fewface.detectors.base import Detection, Detector, main_face
from fewface.detectors.face_search import detect_faces
from fewface.imaging.decode import FINE_SIDE, MAX_SIDE, PhotoSource, ReducedPhoto, read_photo
from fewface.imaging.frames import COLOUR_CROP, GREY_CROP, ImageView
from fewface.imaging.geometry import resize_image, shrink_to_fit, to_grey

MAX_UNCROPPED_SIDE = 256  # An image that is used uncropped is shrunk to at most this many pixels per side.
# A face that is this many pixels wide gains nothing from decoding its photo more finely.
_SHARP_FACE_SIZE = 100


class FoundFace(NamedTuple):
    """A detection, and the decoded copy of the photo whose pixels it refers to."""

    photo: ReducedPhoto
    detection: Detection

    def aligned(self) -> FaceCrops:
        """Return the face's aligned crops."""
        return crop_face(self.photo.rgb, "detect", self.detection)

    def aligned_in(self, view: ImageView) -> np.ndarray:
        """Return just one of the `aligned` crops."""
        return align_face(self.photo.rgb, self.detection, grey=view == "grey")

    @property
    def box(self) -> list[int]:
        """Return the left, top, width and height of the part inside the photo, in pixels of its file."""
        corner = np.array(self.detection.box[:2])
        corners = np.array([corner, corner + self.detection.box[2:]]).clip(0, self.photo.rgb.shape[1::-1])
        low, high = np.rint(corners * self.photo.reduction).astype(int)
        return [*low.tolist(), *(high - low).tolist()]


class DecodedPhoto:
    """A photo and its faces. The results depend only on the file's content and on the detector."""

    def __init__(self, source: PhotoSource, detector: Detector) -> None:
        self.photo = read_photo(source, MAX_SIDE)
        self._source, self._detector = source, detector
        self._upright_faces: Sequence[Detection] | None = None

    def upright_face(self) -> Detection | None:
        """Return the main face of the detector's ordinary scan, which runs only once."""
        if self._upright_faces is None:
            self._upright_faces = self._detector.scan_upright(self.photo.rgb)
        return main_face(self._upright_faces, self.photo.rgb.shape)

    def uncropped(self, view: ImageView) -> np.ndarray:
        """Return the photo as a prepared crop. Face models need alignment, so "head" is still aligned."""
        if view == "head":
            return crop_face(self.photo.rgb, "none", self.upright_face()).colour
        small = shrink_to_fit(self.photo.rgb, MAX_UNCROPPED_SIDE)
        return to_grey(small) if view == "grey" else small

    def needs_fine_copy(self) -> bool:
        """Return whether the photo was reduced in decoding, and its main face is small or missing there."""
        upright = self.upright_face()
        return self.photo.reduction > 1 and (upright is None or upright.size < _SHARP_FACE_SIZE)

    def find_faces(self, down_to: float | None = None) -> list[FoundFace]:
        """Return the faces, with the main one first. `down_to` is as in `detect_faces`.

        Small faces of a large photo are searched for in a finer copy. `down_to` never changes the main face.
        """
        photo, detector = self.photo, self._detector
        if self.needs_fine_copy():
            return self._find_in_fine_copy(down_to)
        if photo.reduction == 1 or down_to != 0:
            return [
                FoundFace(photo, face)
                for face in detect_faces(photo.rgb, detector, down_to, self._upright_faces)
            ]
        main = FoundFace(photo, detect_faces(photo.rgb, detector, None, self._upright_faces)[0])
        others = self._find_in_fine_copy(down_to)
        return [main, *(face for face in others if not _is_same_face(face, main))]

    def _find_in_fine_copy(self, down_to: float | None) -> list[FoundFace]:
        fine = read_photo(self._source, FINE_SIDE)
        return [FoundFace(fine, face) for face in detect_faces(fine.rgb, self._detector, down_to)]


def at_fixed_size(image: np.ndarray) -> np.ndarray:
    """Scale a grey or RGB image to the size of an aligned face, in which a gallery keeps every sample."""
    return resize_image(image, (GREY_CROP if image.ndim == 2 else COLOUR_CROP).shape)


def in_view(face: FaceCrops, view: str) -> np.ndarray:
    """Return an aligned face's grey crop for the view "grey", and otherwise its colour crop."""
    return face.grey if view == "grey" else face.colour


def _is_same_face(first: FoundFace, second: FoundFace) -> bool:
    in_file = [face.detection.moved(0, face.photo.reduction) for face in (first, second)]
    return in_file[0].overlaps(in_file[1])
