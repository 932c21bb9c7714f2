"""YuNet, the detector of the face model `sface`, run through OpenCV's FaceDetectorYN."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fewface.detectors.base import SURE_CONFIDENCE, Detection, Detector, deduplicate, fit_eyes, scan_at_scale
from fewface.models.catalog import SFACE
from fewface.models.locations import damaged_weights_error

# The eyes, the nose and the mouth's corners of an average face whose eyes lie at 0 and 1, as SFace has them.
MEAN_LANDMARKS = np.array([0, 1, 0.5 + 0.572j, 0.086 + 1.155j, 0.914 + 1.155j])
# A photo is scanned with its long side shrunk to each of these, in pixels. YuNet was trained on faces of
# about 10 to 300 pixels, so it finds a close-up only in the smaller copy.
_SCAN_SIDES = (320, 1024)
_WINDOW = 20  # The scan for small faces scales the smallest face to this many pixels.
_MIN_SCORE = 0.8  # A detection with a lower score is dropped.
_SURE_SCORE = 0.9  # A detection with this score is not in doubt. It is OpenCV's default threshold.
_BOX_SCALE = 1.2  # The ratio of the median box sizes of Haar and YuNet on ORL.


def load(weights: Path, _: Path) -> Detector:
    """Return the detector, given the files of the face model `sface`. The second is its embedding network."""
    network = YuNet(weights)

    def scan(rgb: np.ndarray) -> Iterator[Detection]:
        for box, points, score in network(rgb):
            confidence = float(np.interp(score, (0, _SURE_SCORE, 1), (0, SURE_CONFIDENCE, 1)))
            yield Detection(box, fit_eyes(points, MEAN_LANDMARKS), confidence)

    def scan_both_sizes(rgb: np.ndarray) -> list[Detection]:
        scales = {min(1, side / max(rgb.shape[:2])) for side in _SCAN_SIDES}
        return deduplicate(
            [face for scale in sorted(scales) for face in scan_at_scale(rgb, scale, scan)], rgb.shape
        )

    def scan_rotated(rgb: np.ndarray) -> list[Detection]:
        return [face for face in scan_both_sizes(rgb) if face.confidence >= SURE_CONFIDENCE]

    def scan_small(rgb: np.ndarray, min_size: float, known: Sequence[Detection]) -> list[Detection]:
        return [
            face
            for face in scan_at_scale(rgb, _WINDOW / min_size, scan)
            if face.confidence >= SURE_CONFIDENCE
        ]

    return Detector(scan_both_sizes, scan_rotated, scan_small, parallel=True, box_scale=_BOX_SCALE)


class YuNetDetection(NamedTuple):
    """A face as YuNet reports it. `box` is (left, top, width, height), and `score` runs from 0 to 1."""

    box: tuple[float, float, float, float]
    points: np.ndarray  # Complex numbers x + iy, in the order of `MEAN_LANDMARKS`.
    score: float


class YuNet:
    """The YuNet network. Calling it on an RGB image returns the faces, and threads may share it."""

    def __init__(self, weights: Path) -> None:
        self._weights = weights
        # A network holds its working images, so each thread has its own.
        self._per_thread = threading.local()
        self(np.zeros((32, 32, 3), np.uint8))  # This reports a damaged file at once.

    def __call__(self, rgb: np.ndarray) -> list[YuNetDetection]:
        height, width = rgb.shape[:2]
        # OpenCV pads to a multiple of 32, and the coarsest layer needs more than one cell.
        bgr = np.pad(rgb[..., ::-1], [(0, max(0, 64 - height)), (0, max(0, 64 - width)), (0, 0)])
        try:
            if not hasattr(self._per_thread, "network"):
                self._per_thread.network = cv2.FaceDetectorYN.create(
                    str(self._weights), "", (320, 320), _MIN_SCORE
                )
            self._per_thread.network.setInputSize(bgr.shape[1::-1])
            _, rows = self._per_thread.network.detect(np.ascontiguousarray(bgr))
        except cv2.error as error:
            raise damaged_weights_error(SFACE, self._weights) from error
        if rows is None:
            return []
        return [
            YuNetDetection(tuple(row[:4]), np.array(row[4:14]).view(complex), row[14])
            for row in rows.tolist()
        ]
