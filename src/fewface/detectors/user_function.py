"""Wrapping a user's face detection function as a `Detector`, with checks of what it returns."""

import reprlib
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fewface.detectors.base import Detection, Detector
from fewface.errors import InputError

_EXPECTED_RESULT = (
    "It must return a list with an item for each face: a box (left, top, width, height) in pixels, "
    "or a dict with 'box' and, if it has them, 'landmarks' and 'confidence'."
)


def detector_from_function(name: str, function: Callable[[np.ndarray], Any]) -> Detector:
    """Return a detector that calls `function` on each photo. Error messages call it `name`."""
    return Detector(_FunctionScan(name, function))


class _FunctionScan:
    """A scan that calls a function from one thread at a time, on a copy of the photo."""

    def __init__(self, name: str, function: Callable[[np.ndarray], Any]) -> None:
        if isinstance(function, type) or not callable(function):
            raise InputError(f"The detector {name} must be a function that takes a photo.")
        self.name, self._function, self._lock = name, function, threading.Lock()

    def __call__(self, rgb: np.ndarray) -> list[Detection]:
        try:
            with self._lock:
                faces = self._function(rgb.copy())
                is_list = np.iterable(faces) and not isinstance(faces, str | bytes | Mapping)
                items = list(faces) if is_list else []  # A generator runs only now.
        except (Exception, SystemExit) as error:
            raise InputError(f"The detector {self.name} failed: {type(error).__name__}: {error}") from error
        try:
            if not is_list and faces is not None:  # OpenCV's networks return None for no face.
                raise ValueError("that is not a list")
            return [_to_detection(item, rgb.shape) for item in items]
        except ValueError as error:
            shown = " ".join(reprlib.repr(items if is_list else faces).split())
            raise InputError(
                f"The detector {self.name} returned {shown}, but {error}. {_EXPECTED_RESULT}"
            ) from error


def _to_detection(item: Any, shape: tuple[int, ...]) -> Detection:
    """Convert one item of the function's result. Raise `ValueError` unless it is a plausible face."""
    if isinstance(item, Mapping):
        if "box" not in item or not set(item) <= set(Detection._fields):
            raise ValueError(f"a face has the keys {', '.join(map(repr, item))}")
        item = Detection(**item)
    elif not isinstance(item, Detection):
        item = Detection(item)
    left, top, width, height = _finite_array(item.box, (4,), "a box is not four finite numbers").tolist()
    if min(width, height) < 2:
        raise ValueError("a box is under 2 pixels wide or high")
    if not (-width < left < shape[1] and -height < top < shape[0]) or max(width, height) > 4 * max(shape):
        raise ValueError(f"a box lies outside the photo, which is {shape[1]} wide and {shape[0]} high")
    confidence = float(_finite_array(item.confidence, (), "a confidence is not a finite number"))
    if not 0 <= confidence <= 1:
        raise ValueError("a confidence is not from 0 to 1")
    face = Detection((left, top, width, height), None, confidence)
    if item.landmarks is None:
        return face
    points = _finite_array(item.landmarks, (-1, 2), "landmarks are not a list of (x, y) points")
    eyes = points[:2] @ [1, 1j]
    if len(eyes) < 2 or abs(eyes[1] - eyes[0]) < 1 or abs(eyes - face.centre).max() > max(width, height):
        raise ValueError("the first two landmarks are not two eyes in the box")
    if abs(np.angle(eyes[1] - eyes[0])) > 0.75 * np.pi:  # The face would be aligned upside down.
        raise ValueError("the eye on the picture's left must come first")
    return face._replace(landmarks=[(x, y) for x, y in points.tolist()])


def _finite_array(value: Any, shape: tuple[int, ...], problem: str) -> np.ndarray:
    """Return `value` as a finite array of this shape, in which -1 is any length, or raise `problem`."""
    try:
        array = np.asarray(value, dtype=float)
    except Exception as error:  # A tensor on a GPU, for example, raises its own kind of error.
        raise ValueError(problem) from error
    has_shape = array.ndim == len(shape) and all(
        wanted in (-1, actual) for wanted, actual in zip(shape, array.shape, strict=True)
    )
    if not (has_shape and np.isfinite(array).all()):
        raise ValueError(problem)
    return array
