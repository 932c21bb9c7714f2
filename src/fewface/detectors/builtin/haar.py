"""The default detector: OpenCV's Haar cascades, which need no download."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fewface.detectors.base import SURE_CONFIDENCE, Detection, Detector, Point, deduplicate
from fewface.detectors.haar_cascades.locate import (
    RELIABLE_FACE_SIZE,
    SURE_VOTES,
    Box,
    find_boxes,
    find_eyes,
    find_small_boxes,
)
from fewface.imaging.geometry import to_grey


def load() -> Detector:
    return HAAR


def _scan_upright(rgb: np.ndarray) -> list[Detection]:
    """Return the faces that look at the camera, with the most prominent first."""
    grey = to_grey(rgb)
    return deduplicate([_to_detection(grey, box) for box in find_boxes(grey)], grey.shape)


def _scan_rotated(rgb: np.ndarray) -> list[Detection]:
    grey = to_grey(rgb)
    return [_to_detection(grey, box) for box in find_boxes(grey, quick=True) if box.votes >= SURE_VOTES]


def _scan_small(rgb: np.ndarray, min_size: float, known: Sequence[Detection]) -> list[Detection]:
    grey = to_grey(rgb)
    boxes = find_small_boxes(
        grey, RELIABLE_FACE_SIZE / min_size, lambda box: any(map(_to_detection(grey, box).overlaps, known))
    )
    return [_to_detection(grey, box) for box in boxes]


HAAR = Detector(_scan_upright, _scan_rotated, _scan_small, parallel=True)


def _to_detection(grey: np.ndarray, box: Box) -> Detection:
    """Convert a box to a `Detection`, whose confidence grows with the votes."""
    side = float(abs(box.edge))
    left, top = float(box.centre.real) - (side - 1) / 2, float(box.centre.imag) - (side - 1) / 2
    return Detection(
        (left, top, side, side), _LazyEyes(grey, box), min(1.0, SURE_CONFIDENCE * box.votes / SURE_VOTES)
    )


class _LazyEyes(Sequence[Point]):
    """A face's two eyes, which are located only when first read. That is slow, and bystanders need none."""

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
