"""The YuNet detector. It scans a small copy of a photo, and looks closer at each face that it sees.

The score and the landmarks from the scan depend on a face's size, tilt and place on the network's grid. The
closer look is at a small window in which those are fixed. It takes a third as long as the scan.

The constants were tuned on other faces than `docs/face-finding.md` reports on.
"""

import cmath
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fewface.detectors.base import (
    SURE_CONFIDENCE,
    Detection,
    Detector,
    deduplicate,
    fit_eyes,
    prominence,
    scan_at_scale,
)
from fewface.imaging.geometry import resize_quickly, warp_window
from fewface.models.yunet import MEAN_LANDMARKS, YuNet, YuNetDetection

# A photo is scanned with its long side shrunk to the first of these, in pixels, and if need be to the second.
_COARSE_SIDE, _FINE_SIDE = 320, 960
# A face with this prominence, in pixels of the coarse copy, outranks any that the coarse scan could miss.
_UNRIVALLED_PROMINENCE = 10
_WINDOW = 40  # The scan for small faces scales the smallest face to this many pixels.
# That scan works in strips of this height, to bound its memory. They overlap by the size of the largest face
# that the coarse scan could miss.
_STRIP_HEIGHT, _STRIP_OVERLAP = 640, 128

_CANDIDATE_SCORE = 0.5  # A detection with this score gets a closer look.
_MIN_SCORE = 0.8  # A face is kept with this score. Scenery reached 0.62.
_MIN_SCORE_IF_SMALL = 0.85  # The finer scans need more, since they have more chances to be wrong.
_MIN_SCORE_IF_ROTATED = 0.88  # A face that is upside down often scores above `_MIN_SCORE`.
_SURE_SCORE = 0.9  # A face with this score is not in doubt. It is OpenCV's default threshold.
_MIN_SIZE = 16  # In pixels of the photo. Enlarged, any round blob that is smaller can pass for a face.
_CLOSER_SIDE = 128  # The side of the window of a closer look, in pixels.
_CENTRED = Detection((32, 32, 64, 64))  # The place of the face in that window.
# The network underestimates a face's tilt. So beyond this one, in radians, the window of a closer look is
# turned, which is repeated until the face is upright in it.
_MAX_TILT, _MAX_LOOKS = 0.05, 4
_TILT_GAIN = 2  # The window turns by this many times the tilt that the network reports.
_BOX_SCALE = 1.2  # The ratio of the median box sizes of Haar and YuNet on ORL.


def load(weights: Path, *_: Path) -> Detector:
    """Return the detector, given the files of the model `yunet` or `sface`."""
    scanner = _YuNetScanner(YuNet(weights))
    return Detector(
        scanner.scan, scanner.scan_rotated, scanner.scan_small, parallel=True, box_scale=_BOX_SCALE
    )


class _YuNetScanner:
    """The loaded network. The public methods are the scans of a `Detector`."""

    def __init__(self, network: YuNet) -> None:
        self._network = network

    def scan(self, rgb: np.ndarray) -> list[Detection]:
        scale = _scale_to(_COARSE_SIDE, rgb)
        faces = self._new_faces(rgb, scale, _MIN_SCORE)
        if scale == 1 or any(scale * prominence(face, rgb.shape) >= _UNRIVALLED_PROMINENCE for face in faces):
            return faces
        return faces + self._new_faces(rgb, _scale_to(_FINE_SIDE, rgb), _MIN_SCORE_IF_SMALL, faces)

    def scan_rotated(self, rgb: np.ndarray) -> list[Detection]:
        return self._new_faces(rgb, _scale_to(_COARSE_SIDE, rgb), _MIN_SCORE_IF_ROTATED)

    def scan_small(self, rgb: np.ndarray, min_size: float, known: Sequence[Detection]) -> list[Detection]:
        scale = min(1, _WINDOW / min_size)
        if scale <= _scale_to(_COARSE_SIDE, rgb):  # The ordinary scan has seen this much.
            return []
        return self._new_faces(rgb, scale, _MIN_SCORE_IF_SMALL, known)

    def _new_faces(
        self, rgb: np.ndarray, scale: float, min_score: float, known: Sequence[Detection] = ()
    ) -> list[Detection]:
        """Return the faces that a scan at this scale finds, other than the `known` ones."""
        min_confidence, faces = _confidence(min_score), []
        for face in deduplicate(scan_at_scale(rgb, scale, self._candidates, resize_quickly), rgb.shape):
            if face.size < _MIN_SIZE or any(map(face.overlaps, known)):
                continue
            face = self._look_closer(rgb, face)
            if face.confidence >= min_confidence:
                faces.append(face)
        return faces

    def _candidates(self, rgb: np.ndarray) -> Iterator[Detection]:
        step = _STRIP_HEIGHT - _STRIP_OVERLAP
        for top in range(0, max(1, len(rgb) - _STRIP_OVERLAP), step):
            for face in self._network.detect(rgb[top : top + _STRIP_HEIGHT], _CANDIDATE_SCORE):
                yield _to_detection(face).moved(top * 1j, 1) if top else _to_detection(face)

    def _look_closer(self, rgb: np.ndarray, face: Detection) -> Detection:
        """Detect a face again, upright and at the size that suits the network best.

        If it is not confirmed, it is returned as it was.
        """
        angle = _TILT_GAIN * _tilt(face)
        for _ in range(_MAX_LOOKS):
            step = cmath.rect(face.size / _CENTRED.size, angle)
            window = warp_window(rgb, face.centre, step, (_CLOSER_SIDE, _CLOSER_SIDE), quickly=True)
            in_window = map(_to_detection, self._network.detect(window, _MIN_SCORE))
            if (seen := next(filter(_CENTRED.overlaps, in_window), None)) is None:
                break
            origin = face.centre - step * _CENTRED.centre
            # The box stays upright, while its centre and the eyes follow the window's turn.
            upright_origin = origin + (step - abs(step)) * seen.centre
            eyes = seen.moved(origin, step).landmarks
            face = seen.moved(upright_origin, abs(step))._replace(landmarks=eyes)
            if abs(_tilt(seen)) <= _MAX_TILT:
                break
            angle += _TILT_GAIN * _tilt(seen)
        return face


def _scale_to(side: int, rgb: np.ndarray) -> float:
    """Return the factor that shrinks a photo's long side to at most `side` pixels."""
    return min(1, side / max(rgb.shape[:2]))


def _tilt(face: Detection) -> float:
    """Return the angle of the line from a face's left eye to its right, in radians."""
    left, right = face.eyes
    return cmath.phase(right - left)


def _to_detection(face: YuNetDetection) -> Detection:
    """Return a detection whose eyes are fitted to all five landmarks, which gives five-point alignment."""
    return Detection(face.box, fit_eyes(face.points, MEAN_LANDMARKS), _confidence(face.score))


def _confidence(score: float) -> float:
    return float(np.interp(score, (0, _SURE_SCORE, 1), (0, SURE_CONFIDENCE, 1)))
