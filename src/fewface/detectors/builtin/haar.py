"""The embedded detector: OpenCV's Haar cascades."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fewface.detectors.base import SURE, Detection, Detector, Point, distinct
from fewface.detectors.haar_cascades.locate import SURE_VOTES, WINDOW, Box, all_boxes, find_boxes, find_eyes
from fewface.imaging.geometry import to_grey


def load() -> Detector:
    return HAAR


def _usual(rgb: np.ndarray) -> list[Detection]:
    """The faces that look at the camera, most prominent first."""
    grey = to_grey(rgb)
    return distinct([_detection(grey, box) for box in find_boxes(grey)], grey.shape)


def _turned(rgb: np.ndarray) -> list[Detection]:
    grey = to_grey(rgb)
    return [_detection(grey, box) for box in find_boxes(grey, quick=True) if box.votes >= SURE_VOTES]


def _thorough(rgb: np.ndarray, smallest: float, known: Sequence[Detection]) -> list[Detection]:
    grey = to_grey(rgb)
    boxes = all_boxes(grey, WINDOW / smallest, lambda box: any(map(_detection(grey, box).overlaps, known)))
    return [_detection(grey, box) for box in boxes]


HAAR = Detector(_usual, _turned, _thorough, parallel=True)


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
