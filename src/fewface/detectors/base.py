"""What a detector gives, and which of its faces is the main one."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fewface.imaging.geometry import scaled

Point = tuple[float, float]

# The left and right eye in a face's box, from its centre, in box widths, as complex numbers x + iy.
USUAL_EYES = np.array([-0.179 - 0.093j, 0.179 - 0.093j])
SURE = 0.5  # a face with this confidence is not in doubt
_SAME = 0.4  # finds whose centres are this close, in box widths, are of one face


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
        """The side of a square with the box's area."""
        return float(np.sqrt(self.box[2] * self.box[3]))

    @property
    def eyes(self) -> np.ndarray:
        """The two eyes as complex numbers x + iy. Without landmarks, their usual places in the box."""
        if self.landmarks is None:
            return self.centre + self.size * USUAL_EYES
        return np.array([complex(*self.landmarks[0]), complex(*self.landmarks[1])])

    def overlaps(self, other: "Detection") -> bool:
        return abs(self.centre - other.centre) <= _SAME * max(self.size, other.size)

    def moved(self, origin: complex, step: complex) -> "Detection":
        """The face with each point p at ``origin + step * p``. A step scales, and turns by right angles."""
        centre, extent = origin + step * self.centre, step * complex(*self.box[2:])
        width, height = abs(extent.real), abs(extent.imag)
        points = [origin + step * complex(*point) for point in self.landmarks or ()]
        return Detection(
            (centre.real - (width - 1) / 2, centre.imag - (height - 1) / 2, width, height),
            [(point.real, point.imag) for point in points] or None,
            self.confidence,
        )


Scan = Callable[[np.ndarray], Sequence[Detection]]
"""From an RGB uint8 array of shape (height, width, 3) to upright faces in it."""


class Detector(NamedTuple):
    """Ways to scan a photo, which `faces_in` tries in turn. One with a `usual` scan alone is asked once.

    `turned` is for a copy that may be on its side, and gives only finds that are no chance. `thorough` finds
    all faces down to a size in pixels, and may skip those that it is given. `covered` is a slow last resort.
    `parallel` says whether threads can scan side by side. `box_scale` converts the size of its boxes to that
    of Haar's boxes for the same faces, so that every detector agrees on how much of an image a face fills.
    """

    usual: Scan
    turned: Scan | None = None
    thorough: Callable[[np.ndarray, float, Sequence[Detection]], Sequence[Detection]] | None = None
    covered: Scan | None = None
    parallel: bool = False
    box_scale: float = 1


def steady_eyes(points: np.ndarray, usual: np.ndarray) -> list[Point]:
    """The eyes of an average face that is laid over some landmarks, all as complex numbers x + iy.

    `usual` are that face's landmarks, with its eyes at 0 and 1. The true eyes draw together as a head turns,
    and a crop that went by them alone would lose the chin.

    >>> steady_eyes(np.array([10 + 10j, 30 + 10j, 20 + 25j]), np.array([0, 1, 0.5 + 0.75j]))
    [(10.0, 10.0), (30.0, 10.0)]
    """
    step, first = np.polyfit(usual, points, 1).round(6).tolist()
    return [(eye.real, eye.imag) for eye in (first, first + step)]


def at_scale(
    rgb: np.ndarray, scale: float, scan: Callable[[np.ndarray], Iterable[Detection]]
) -> list[Detection]:
    """What a scan finds in a scaled copy, in the photo's own pixels."""
    height, width = (max(1, round(side * scale)) for side in rgb.shape[:2])
    return [
        face.moved((1 + 1j) * (1 / scale - 1) / 2, 1 / scale) for face in scan(scaled(rgb, (height, width)))
    ]


def off_centre(point: complex, shape: tuple[int, ...]) -> float:
    """How far a point is from a photo's middle, as a share of the long side."""
    height, width = shape[:2]
    return abs(point - complex(width - 1, height - 1) / 2) / max(height, width)


def prominence(face: Detection, shape: tuple[int, ...]) -> float:
    return float(face.size * min(face.confidence, SURE) ** 0.5 / (1 + 5 * off_centre(face.centre, shape)))


def distinct(finds: Iterable[Detection], shape: tuple[int, ...]) -> list[Detection]:
    """Each face once, the most prominent first."""
    faces: list[Detection] = []
    for find in sorted(finds, key=lambda find: -prominence(find, shape)):
        if not any(map(find.overlaps, faces)):
            faces.append(find)
    return faces


def main_face(faces: Sequence[Detection], shape: tuple[int, ...]) -> Detection | None:
    """The face that is largest, surest and nearest the middle of a photo of this shape.

    >>> main_face([Detection((0, 0, 50, 50)), Detection((80, 80, 40, 40))], (200, 200)).box
    (80, 80, 40, 40)
    """
    return max(faces, key=lambda face: prominence(face, shape), default=None)
