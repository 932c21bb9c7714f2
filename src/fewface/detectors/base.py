"""What a detector gives, and which of its faces is the main one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Point = tuple[float, float]

# The left and right eye in a face's box, from its centre, in box widths, as complex numbers x + iy.
USUAL_EYES = np.array([-0.179 - 0.093j, 0.179 - 0.093j])
SURE = 0.5  # a face with this confidence is not in doubt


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


# From an RGB uint8 array of shape (height, width, 3) to every face in it. Threads may share a detector.
Detector = Callable[[np.ndarray], Sequence[Detection]]


def off_centre(point: complex, shape: tuple[int, ...]) -> float:
    """How far a point is from a photo's middle, as a share of the long side."""
    height, width = shape[:2]
    return abs(point - complex(width - 1, height - 1) / 2) / max(height, width)


def prominence(face: Detection, shape: tuple[int, ...]) -> float:
    return float(face.size * min(face.confidence, SURE) ** 0.5 / (1 + 5 * off_centre(face.centre, shape)))


def main_face(faces: Sequence[Detection], shape: tuple[int, ...]) -> Detection | None:
    """The face that is largest, surest and nearest the middle of a photo of this shape.

    >>> main_face([Detection((0, 0, 50, 50)), Detection((80, 80, 40, 40))], (200, 200)).box
    (80, 80, 40, 40)
    """
    return max(faces, key=lambda face: prominence(face, shape), default=None)
