"""The embedded detector: OpenCV's Haar cascades."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fewface.detectors._haar.locate import SURE_VOTES, Box, find_boxes, find_eyes
from fewface.detectors.base import SURE, Detection, Point, prominence
from fewface.imaging.geometry import to_grey

_SAME = 0.4  # finds whose centres are this close, in box widths, are of one face


def detect(rgb: np.ndarray) -> list[Detection]:
    """The faces that look at the camera, most prominent first."""
    grey = to_grey(rgb)
    finds = [_detection(grey, box) for box in find_boxes(grey)]
    faces: list[Detection] = []
    for find in sorted(finds, key=lambda find: -prominence(find, grey.shape)):
        if all(abs(find.centre - face.centre) > _SAME * max(find.size, face.size) for face in faces):
            faces.append(find)
    return faces


def _detection(grey: np.ndarray, box: Box) -> Detection:
    side = float(abs(box.edge))
    left, top = float(box.centre.real) - (side - 1) / 2, float(box.centre.imag) - (side - 1) / 2
    return Detection((left, top, side, side), _Eyes(grey, box), min(1.0, SURE * box.votes / SURE_VOTES))


class _Eyes(Sequence[Point]):
    """Looked for when first read, since that takes time, and bystanders need none."""

    def __init__(self, grey: np.ndarray, box: Box) -> None:
        self._grey, self._box = grey, box

    @cached_property
    def _points(self) -> list[Point]:
        return [(eye.real, eye.imag) for eye in find_eyes(self._grey, self._box).tolist()]

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: Any) -> Any:
        return self._points[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._points == list(other)

    def __repr__(self) -> str:
        return repr(self._points)
