"""The YuNet detector. It scans a small copy of a photo first, and looks again at each small or doubtful face.

The constants were tuned on other faces than `docs/face-finding.md` reports on.
"""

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

_CANDIDATE_SCORE = 0.5  # A detection with this score gets a second look.
_MIN_SCORE = 0.8  # A face is kept with this score. Scenery reached 0.62.
_MIN_SCORE_IF_SMALL = 0.85  # The finer scans need more, since they have more chances to be wrong.
_MIN_SCORE_IF_ROTATED = 0.88  # A face that is upside down often scores above `_MIN_SCORE`.
_SURE_SCORE = 0.9  # A face with this score is not in doubt. It is OpenCV's default threshold.
_MIN_SIZE = 16  # In pixels of the photo. Enlarged, any round blob that is smaller can pass for a face.
_CLEAR_SIZE = 48  # In pixels of the scanned copy. The score and landmarks of a smaller face are unreliable.
_SECOND_LOOK_SIZE, _SECOND_LOOK_SIDE = 64, 128  # The sizes of the face and of its window in a second look.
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
            if face.confidence < min_confidence or scale * face.size < _CLEAR_SIZE:
                face = self._second_look(rgb, face)
            if face.confidence >= min_confidence:
                faces.append(face)
        return faces

    def _candidates(self, rgb: np.ndarray) -> Iterator[Detection]:
        step = _STRIP_HEIGHT - _STRIP_OVERLAP
        for top in range(0, max(1, len(rgb) - _STRIP_OVERLAP), step):
            for face in self._network.detect(rgb[top : top + _STRIP_HEIGHT], _CANDIDATE_SCORE):
                yield _to_detection(face).moved(top * 1j, 1) if top else _to_detection(face)

    def _second_look(self, rgb: np.ndarray, candidate: Detection) -> Detection:
        """Detect a face again, at the size that suits the network. If it is gone, its confidence is 0."""
        step = candidate.size / _SECOND_LOOK_SIZE
        window = warp_window(rgb, candidate.centre, step, (_SECOND_LOOK_SIDE, _SECOND_LOOK_SIDE))
        origin = candidate.centre - step * (1 + 1j) * (_SECOND_LOOK_SIDE - 1) / 2
        faces = (_to_detection(face).moved(origin, step) for face in self._network.detect(window, _MIN_SCORE))
        return next(filter(candidate.overlaps, faces), candidate._replace(confidence=0))


def _scale_to(side: int, rgb: np.ndarray) -> float:
    """Return the factor that shrinks a photo's long side to at most `side` pixels."""
    return min(1, side / max(rgb.shape[:2]))


def _to_detection(face: YuNetDetection) -> Detection:
    """Return a detection whose eyes are fitted to all five landmarks, which gives five-point alignment."""
    return Detection(face.box, fit_eyes(face.points, MEAN_LANDMARKS), _confidence(face.score))


def _confidence(score: float) -> float:
    return float(np.interp(score, (0, _SURE_SCORE, 1), (0, SURE_CONFIDENCE, 1)))
