"""dlib's face detectors. The fast HOG detector proposes faces, and the CNN settles the doubtful ones.

The constants were tuned on other faces and other non-faces than `docs/face-finding.md` reports on.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewface.detectors.base import SURE_CONFIDENCE, Detection, Detector, fit_eyes, scan_at_scale
from fewface.imaging.geometry import to_grey, warp_window
from fewface.models.catalog import DLIB
from fewface.models.locations import damaged_weights_error

_WINDOW = 80  # The width in pixels of the smallest face that either detector sees.
# Photos are shrunk to these areas in pixels, which bounds each detector's time.
_HOG_AREA, _CNN_AREA = 3e6, 8e4
_MIN_SHORT_SIDE = 170  # A smaller photo is enlarged to this many pixels, so that its face fills the window.

_MIN_HOG_SCORE = -0.5  # A detection with a lower score is dropped.
_SURE_HOG_SCORE = 0.7  # A detection with this score is kept. One between the two is doubtful.
_UNCONFIRMED_HOG_SCORE = 0.2  # A doubtful detection needs this score if the CNN does not check it.
_CONFIRMING_CNN_SCORE = 0.7  # The CNN confirms a doubtful detection with this confidence.
_OCCLUDED_CNN_SCORE = 0.1  # In the scan for occluded faces, the CNN's own detections need this confidence.
_MAX_CONFIRMATIONS = 12  # The CNN is slow, so it checks only this many detections per scan.
_CONFIRMATION_SIDE = 120  # The side in pixels of the view in which it checks one.

# The landmarks of an average face whose eyes lie at 0 and 1: the outer and inner corner of the eye on the
# picture's right, the same on the left, and the base of the nose.
MEAN_LANDMARKS = np.array([1.203 - 0.015j, 0.797 + 0.015j, -0.203 - 0.015j, 0.203 + 0.015j, 0.5 + 0.773j])
_BOX_SCALE = 1.2  # The ratio of the median box sizes of Haar and dlib on ORL.
_LANDMARK_FACE_SIZE = 120  # A face is scaled to this many pixels before its landmarks are predicted.
# The boxes from which they are predicted, each as its shift in x and y and half its side, in pixels.
_JITTERED_BOXES = ((0, 0, 60), (6, 0, 55), (-6, 0, 65), (0, 6, 65), (0, -6, 55))

# dlib's shared thread pool does not survive a fork, after which its networks would wait for it for ever.
# With no threads, it runs its tasks in the caller's. dlib reads this variable when it first needs the pool.
os.environ.setdefault("DLIB_NUM_THREADS", "0")


def load(landmarks: Path, _: Path, cnn: Path | None = None) -> Detector:
    """Return the detector, given the files of the face model `dlib`. The embedding network is not used."""
    scanner = _DlibScanner(landmarks, cnn)
    scan_occluded = scanner.scan_occluded if cnn else None
    return Detector(scanner.scan, scanner.scan, scanner.scan_small, scan_occluded, box_scale=_BOX_SCALE)


class _DlibScanner:
    """dlib's loaded detectors and landmark predictor. The public methods are the scans of a `Detector`."""

    def __init__(self, landmarks: Path, cnn: Path | None) -> None:
        import dlib

        self._hog = dlib.get_frontal_face_detector()
        self._lock = threading.Lock()  # Each of dlib's detectors holds the image that it is scanning.
        try:
            self._predictor = dlib.shape_predictor(str(landmarks))
            self._cnn = dlib.cnn_face_detection_model_v1(str(cnn)) if cnn else None
        except RuntimeError as error:
            raise damaged_weights_error(DLIB, landmarks) from error

    def scan(self, rgb: np.ndarray) -> list[Detection]:
        return scan_at_scale(rgb, _scale_for(rgb, _HOG_AREA), lambda view: self._new_faces(view, []))

    def scan_small(self, rgb: np.ndarray, min_size: float, known: Sequence[Detection]) -> list[Detection]:
        scale = _WINDOW / min_size
        known_in_view = [face.moved(0, scale) for face in known]
        return scan_at_scale(rgb, scale, lambda view: self._new_faces(view, known_in_view))

    def scan_occluded(self, rgb: np.ndarray) -> list[Detection]:
        def scan(view: np.ndarray) -> Iterator[Detection]:
            for candidate in self._run_cnn(view):
                if candidate.confidence >= _OCCLUDED_CNN_SCORE:
                    yield self._with_eyes(view, candidate.rect, SURE_CONFIDENCE / 2)

        return scan_at_scale(rgb, _scale_for(rgb, _CNN_AREA), scan)

    def _new_faces(self, rgb: np.ndarray, known: Sequence[Detection]) -> Iterator[Detection]:
        """Yield the HOG detector's faces that are not `known`. A doubtful one must pass a check first."""
        with self._lock:
            rectangles, scores, _ = self._hog.run(to_grey(rgb), 0, _MIN_HOG_SCORE)  # The best comes first.
        faces = list(known)
        n_doubtful = 0
        for rectangle, score in zip(rectangles, scores, strict=True):
            candidate = Detection(rectangle_to_box(rectangle))
            if any(map(candidate.overlaps, faces)):
                continue
            if score < _SURE_HOG_SCORE:
                n_doubtful += 1
                if self._cnn and n_doubtful <= _MAX_CONFIRMATIONS:
                    is_face = self._cnn_confirms(rgb, candidate)
                else:
                    is_face = score >= _UNCONFIRMED_HOG_SCORE
                if not is_face:
                    continue
            faces.append(candidate)
            yield self._with_eyes(rgb, rectangle, min(1.0, SURE_CONFIDENCE + (score - _SURE_HOG_SCORE) / 5))

    def _cnn_confirms(self, rgb: np.ndarray, candidate: Detection) -> bool:
        view = warp_window(
            rgb, candidate.centre, candidate.size / _WINDOW, (_CONFIRMATION_SIDE, _CONFIRMATION_SIDE)
        )
        middle = _CONFIRMATION_SIDE // 2
        return any(
            face.confidence >= _CONFIRMING_CNN_SCORE and face.rect.contains(middle, middle)
            for face in self._run_cnn(view)
        )

    def _run_cnn(self, rgb: np.ndarray) -> Any:
        with self._lock:
            return self._cnn(rgb, 0) if self._cnn and min(rgb.shape[:2]) >= _WINDOW else []

    def _with_eyes(self, rgb: np.ndarray, rectangle: Any, confidence: float) -> Detection:
        points = predict_landmarks(self._predictor, rgb, Detection(rectangle_to_box(rectangle)))
        return Detection(rectangle_to_box(rectangle), fit_eyes(points, MEAN_LANDMARKS), confidence)


def predict_landmarks(predictor: Any, rgb: np.ndarray, face: Detection) -> np.ndarray:
    """Return a face's five landmarks as complex numbers, in the order of `MEAN_LANDMARKS`.

    A prediction depends on the exact box, so this is the median over several boxes and the mirror image.
    """
    import dlib

    side = 2 * _LANDMARK_FACE_SIZE
    step = face.size / _LANDMARK_FACE_SIZE
    view = warp_window(rgb, face.centre, step, (side, side))
    predictions = []
    for is_mirrored, image in ((False, view), (True, np.ascontiguousarray(view[:, ::-1]))):
        for shift_x, shift_y, half in _JITTERED_BOXES:
            x, y = side // 2 + shift_x, side // 2 + shift_y
            rectangle = dlib.rectangle(x - half, y - half, x + half, y + half)
            points = np.array([complex(point.x, point.y) for point in predictor(image, rectangle).parts()])
            predictions.append(mirror_landmarks(points, side) if is_mirrored else points)
    median = np.median(np.real(predictions), axis=0) + 1j * np.median(np.imag(predictions), axis=0)
    return face.centre + step * (median - (1 + 1j) * (side - 1) / 2)


def mirror_landmarks(points: np.ndarray, width: int) -> np.ndarray:
    """Return the five landmarks of the mirror image, in which the eyes change places."""
    return width - 1 - points.conj()[[2, 3, 0, 1, 4]]


def rectangle_to_box(rectangle: Any) -> tuple[float, float, float, float]:
    """Return a dlib rectangle as (left, top, width, height)."""
    return rectangle.left(), rectangle.top(), rectangle.width(), rectangle.height()


def _scale_for(rgb: np.ndarray, max_area: float) -> float:
    """Return the factor that enlarges a photo to `_MIN_SHORT_SIDE`, or shrinks it to `max_area` pixels."""
    height, width = rgb.shape[:2]
    return min(max(1, _MIN_SHORT_SIDE / min(height, width)), (max_area / (height * width)) ** 0.5)
