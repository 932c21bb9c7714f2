"""dlib's detectors: the quick one on gradients finds faces, and the network settles what that leaves open."""

import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewface.detectors.base import SURE, Detection, Detector, at_scale, steady_eyes
from fewface.imaging.geometry import to_grey, window
from fewface.models.catalog import DLIB
from fewface.models.locations import damaged

_WINDOW = 80  # pixels: neither detector sees a smaller face
_USUAL_AREA, _NETWORK_AREA, _LEAST_SIDE = 3e6, 8e4, 170
# Scores of the quick detector: worth a second look, enough where there is no network, sure.
_WEAK, _ALONE, _STRONG = -0.5, 0.2, 0.7
_BACKED, _COVERED = 0.7, 0.1  # the network's confidence in a weak find, and in one of its own
# The outer and inner corner of the eye on the right, the same on the left, and the base of the nose.
USUAL_POINTS = np.array([1.203 - 0.015j, 0.797 + 0.015j, -0.203 - 0.015j, 0.203 + 0.015j, 0.5 + 0.773j])
_BOX_SCALE = 1.2  # The ratio of the median box sizes of Haar and dlib on ORL.
_BOX, _JITTER = 120, ((0, 0, 60), (6, 0, 55), (-6, 0, 65), (0, 6, 65), (0, -6, 55))  # x, y and half a side
_SECOND_LOOKS, _LOOK = 12, 120  # how many weak finds of a scan get one, and its side in pixels

# dlib's shared thread pool does not survive a fork, after which its networks would wait for it for ever.
# With no threads, it runs its tasks in the caller's. dlib reads this variable when it first needs the pool.
os.environ.setdefault("DLIB_NUM_THREADS", "0")


def load(landmarks: Path, _: Path, network: Path | None = None) -> Detector:
    scans = _Scans(landmarks, network)
    covered = scans.covered if network else None
    return Detector(scans.usual, scans.usual, scans.thorough, covered, box_scale=_BOX_SCALE)


class _Scans:
    def __init__(self, landmarks: Path, network: Path | None) -> None:
        import dlib

        self._quick = dlib.get_frontal_face_detector()
        self._lock = threading.Lock()  # each of dlib's detectors holds the image that it is scanning
        try:
            self._predictor = dlib.shape_predictor(str(landmarks))
            self._network = network and dlib.cnn_face_detection_model_v1(str(network))
        except RuntimeError as error:
            raise damaged(DLIB, landmarks) from error

    def usual(self, rgb: np.ndarray) -> list[Detection]:
        return at_scale(rgb, _scale_for(rgb, _USUAL_AREA), lambda view: self._scan(view, []))

    def thorough(self, rgb: np.ndarray, smallest: float, known: Sequence[Detection]) -> list[Detection]:
        scale = _WINDOW / smallest
        return at_scale(rgb, scale, lambda view: self._scan(view, [face.moved(0, scale) for face in known]))

    def covered(self, rgb: np.ndarray) -> list[Detection]:
        def scan(view: np.ndarray) -> Iterator[Detection]:
            for find in self._seen(view):
                if find.confidence >= _COVERED:
                    yield self._face(view, find.rect, SURE / 2)

        return at_scale(rgb, _scale_for(rgb, _NETWORK_AREA), scan)

    def _scan(self, rgb: np.ndarray, known: Sequence[Detection]) -> Iterator[Detection]:
        with self._lock:
            boxes, scores, _ = self._quick.run(to_grey(rgb), 0, _WEAK)  # best first
        faces, looks = list(known), _SECOND_LOOKS
        for box, score in zip(boxes, scores, strict=True):
            find = Detection(box_of(box))
            if any(map(find.overlaps, faces)):
                continue
            if score < _STRONG:
                looks -= 1
                if not (self._backed(rgb, find) if self._network and looks >= 0 else score >= _ALONE):
                    continue
            faces.append(find)
            yield self._face(rgb, box, min(1.0, SURE + (score - _STRONG) / 5))

    def _backed(self, rgb: np.ndarray, find: Detection) -> bool:
        view = window(rgb, find.centre, find.size / _WINDOW, (_LOOK, _LOOK))
        middle = _LOOK // 2
        return any(f.confidence >= _BACKED and f.rect.contains(middle, middle) for f in self._seen(view))

    def _seen(self, rgb: np.ndarray) -> Any:
        with self._lock:
            return self._network(rgb, 0) if self._network and min(rgb.shape[:2]) >= _WINDOW else []

    def _face(self, rgb: np.ndarray, box: Any, confidence: float) -> Detection:
        points = five_points(self._predictor, rgb, Detection(box_of(box)))
        return Detection(box_of(box), steady_eyes(points, USUAL_POINTS), confidence)


def five_points(predictor: Any, rgb: np.ndarray, face: Detection) -> np.ndarray:
    """As complex numbers x + iy. They move with the box, so this is their median over boxes and a mirror."""
    import dlib

    side, step, seen = 2 * _BOX, face.size / _BOX, []
    view = window(rgb, face.centre, step, (side, side))
    for flipped, image in enumerate((view, np.ascontiguousarray(view[:, ::-1]))):
        for x, y, half in _JITTER:
            box = dlib.rectangle(*(_BOX + middle + sign * half for sign in (-1, 1) for middle in (x, y)))
            points = np.array([complex(point.x, point.y) for point in predictor(image, box).parts()])
            seen.append(mirrored(points, side) if flipped else points)
    median = np.median(np.real(seen), axis=0) + 1j * np.median(np.imag(seen), axis=0)
    return face.centre + step * (median - (1 + 1j) * (side - 1) / 2)


def mirrored(points: np.ndarray, width: int) -> np.ndarray:
    """The five points of the mirror image, in which the eyes change places."""
    return width - 1 - points.conj()[[2, 3, 0, 1, 4]]


def box_of(box: Any) -> tuple[float, float, float, float]:
    return box.left(), box.top(), box.width(), box.height()


def _scale_for(rgb: np.ndarray, area: float) -> float:
    height, width = rgb.shape[:2]
    return min(max(1, _LEAST_SIDE / min(height, width)), (area / (height * width)) ** 0.5)
