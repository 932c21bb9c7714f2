"""The interface of a face detector, and the choice of a photo's main face.

Inside this package a point is usually a complex number x + iy, so that one multiplication rotates and scales
it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fewface.imaging.geometry import resize_image

Point = tuple[float, float]

# The typical places of the left and the right eye, from the centre of a face's box and in box widths.
TYPICAL_EYES = np.array([-0.179 - 0.093j, 0.179 - 0.093j])
# Every detector scales its confidence so that a face with at least this much is not in doubt.
SURE_CONFIDENCE = 0.5
_SAME_FACE_DISTANCE = 0.4  # Two detections are of one face if their centres are within this many box widths.


class Detection(NamedTuple):
    """A face in a photo, in pixels.

    `box` is (left, top, width, height). `landmarks` are (x, y) points, the first two being the eyes: the one
    on the picture's left when the face is upright, then the other. `confidence` runs from 0 to 1.
    """

    box: tuple[float, float, float, float]
    landmarks: Sequence[Point] | None = None
    confidence: float = 1.0

    @property
    def centre(self) -> complex:
        left, top, width, height = self.box
        return complex(left + (width - 1) / 2, top + (height - 1) / 2)

    @property
    def size(self) -> float:
        """Return the side of a square that has the box's area."""
        return math.sqrt(self.box[2] * self.box[3])

    @property
    def eyes(self) -> np.ndarray:
        """Return both eyes as complex numbers. Without landmarks, they are at their typical places."""
        if self.landmarks is None:
            return self.centre + self.size * TYPICAL_EYES
        return np.array([complex(*self.landmarks[0]), complex(*self.landmarks[1])])

    def overlaps(self, other: "Detection") -> bool:
        """Return whether the two detections are close enough to be of one face."""
        return abs(self.centre - other.centre) <= _SAME_FACE_DISTANCE * max(self.size, other.size)

    def moved(self, origin: complex, step: complex) -> "Detection":
        """Return the detection with each point p moved to ``origin + step * p``.

        `step` may scale by any factor, but rotate only by right angles, since a box has no tilt.
        """
        centre, extent = origin + step * self.centre, step * complex(*self.box[2:])
        width, height = abs(extent.real), abs(extent.imag)
        points = [origin + step * complex(*point) for point in self.landmarks or ()]
        return Detection(
            (centre.real - (width - 1) / 2, centre.imag - (height - 1) / 2, width, height),
            [(point.real, point.imag) for point in points] or None,
            self.confidence,
        )


Scan = Callable[[np.ndarray], Sequence[Detection]]
"""A function that returns the upright faces in a uint8 RGB array of shape (height, width, 3)."""


class Detector(NamedTuple):
    """A face detector, as the scans that `detect_faces` tries in turn. Only the first is required."""

    scan_upright: Scan
    """The ordinary scan, which every photo gets."""

    scan_rotated: Scan | None = None
    """The scan for rotated copies of a photo. It leaves out detections that could be due to chance."""

    scan_small: Callable[[np.ndarray, float, Sequence[Detection]], Sequence[Detection]] | None = None
    """Finds all faces down to a given size in pixels. It may skip the known faces that it is given."""

    scan_occluded: Scan | None = None
    """A slow last resort, which finds partly hidden faces."""

    parallel: bool = False
    """Whether several threads can scan at once, without waiting for each other."""

    box_scale: float = 1
    """Converts its box sizes to Haar's, so that all detectors agree on how much of an image a face fills."""


def fit_eyes(landmarks: np.ndarray, mean_landmarks: np.ndarray) -> list[Point]:
    """Fit an average face to complex `landmarks` by least squares, and return its eyes.

    `mean_landmarks` are those of the average face, whose eyes lie at 0 and 1. The true eyes draw together as
    a head turns, so a crop that was aligned by them alone would lose the chin.

    >>> fit_eyes(np.array([10 + 10j, 30 + 10j, 20 + 25j]), np.array([0, 1, 0.5 + 0.75j]))
    [(10.0, 10.0), (30.0, 10.0)]
    """
    centre = mean_landmarks.mean()
    offsets = mean_landmarks - centre
    slope = np.vdot(offsets, landmarks) / np.vdot(offsets, offsets)
    between_eyes, left_eye = np.round([slope, landmarks.mean() - slope * centre], 6).tolist()
    return [(eye.real, eye.imag) for eye in (left_eye, left_eye + between_eyes)]


def scan_at_scale(
    rgb: np.ndarray,
    scale: float,
    scan: Callable[[np.ndarray], Iterable[Detection]],
    resize: Callable[[np.ndarray, tuple[int, int]], np.ndarray] = resize_image,
) -> list[Detection]:
    """Scan a resized copy of a photo, and return the faces in the coordinates of the original."""
    height, width = (max(1, round(side * scale)) for side in rgb.shape[:2])
    origin = (1 + 1j) * (1 / scale - 1) / 2  # The centre of the copy's first pixel.
    return [face.moved(origin, 1 / scale) for face in scan(resize(rgb, (height, width)))]


def distance_from_centre(point: complex, shape: tuple[int, ...]) -> float:
    """Return a point's distance from the centre of a photo, as a share of the long side."""
    height, width = shape[:2]
    return abs(point - complex(width - 1, height - 1) / 2) / max(height, width)


def prominence(face: Detection, shape: tuple[int, ...]) -> float:
    """Return how likely a face is to be the photo's subject: more so if it is large, sure and central."""
    return float(
        face.size
        * min(face.confidence, SURE_CONFIDENCE) ** 0.5
        / (1 + 5 * distance_from_centre(face.centre, shape))
    )


def deduplicate(detections: Iterable[Detection], shape: tuple[int, ...]) -> list[Detection]:
    """Return the most prominent detection of each face, in order of falling prominence."""
    faces: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -prominence(detection, shape)):
        if not any(map(detection.overlaps, faces)):
            faces.append(detection)
    return faces


def main_face(faces: Sequence[Detection], shape: tuple[int, ...]) -> Detection | None:
    """Return the most prominent face of a photo of this shape, or None if there is no face.

    >>> main_face([Detection((0, 0, 50, 50)), Detection((80, 80, 40, 40))], (200, 200)).box
    (80, 80, 40, 40)
    """
    return max(faces, key=lambda face: prominence(face, shape), default=None)
