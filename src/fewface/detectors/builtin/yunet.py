"""YuNet, the detector of the model `sface`, through OpenCV's FaceDetectorYN."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fewface.detectors.base import SURE, Detection, Detector, at_scale, distinct, steady_eyes
from fewface.models.catalog import SFACE
from fewface.models.locations import damaged

# The eyes, the nose and the mouth's corners of an average face, as SFace aligns them.
USUAL_POINTS = np.array([0, 1, 0.5 + 0.572j, 0.086 + 1.155j, 0.914 + 1.155j])
# It was trained on faces of about 10 to 300 pixels, so a close-up is found in a smaller copy.
_SIDES, _WINDOW = (320, 1024), 20
_LEAST, _STRONG = 0.8, 0.9  # scores; OpenCV's own default keeps the strong ones
_BOX_SCALE = 1.2  # The ratio of the median box sizes of Haar and YuNet on ORL.


def load(weights: Path, _: Path) -> Detector:
    network = YuNet(weights)

    def scan(rgb: np.ndarray) -> Iterator[Detection]:
        for box, points, score in network(rgb):
            confidence = float(np.interp(score, (0, _STRONG, 1), (0, SURE, 1)))
            yield Detection(box, steady_eyes(points, USUAL_POINTS), confidence)

    def usual(rgb: np.ndarray) -> list[Detection]:
        scales = {min(1, side / max(rgb.shape[:2])) for side in _SIDES}
        return distinct([face for scale in sorted(scales) for face in at_scale(rgb, scale, scan)], rgb.shape)

    def turned(rgb: np.ndarray) -> list[Detection]:
        return [face for face in usual(rgb) if face.confidence >= SURE]

    def thorough(rgb: np.ndarray, smallest: float, known: Sequence[Detection]) -> list[Detection]:
        return [face for face in at_scale(rgb, _WINDOW / smallest, scan) if face.confidence >= SURE]

    return Detector(usual, turned, thorough, parallel=True, box_scale=_BOX_SCALE)


class YuNetDetection(NamedTuple):
    box: tuple[float, float, float, float]
    points: np.ndarray  # complex numbers x + iy, in the order of `USUAL_POINTS`
    score: float


class YuNet:
    """From an RGB image to its faces."""

    def __init__(self, weights: Path) -> None:
        self._weights, self._own = weights, threading.local()  # a network keeps its images inside
        self(np.zeros((32, 32, 3), np.uint8))

    def __call__(self, rgb: np.ndarray) -> list[YuNetDetection]:
        height, width = rgb.shape[:2]
        # OpenCV pads to a multiple of 32, and the coarsest layer needs more than one cell.
        bgr = np.pad(rgb[..., ::-1], [(0, max(0, 64 - height)), (0, max(0, 64 - width)), (0, 0)])
        try:
            if not hasattr(self._own, "network"):
                self._own.network = cv2.FaceDetectorYN.create(str(self._weights), "", (320, 320), _LEAST)
            self._own.network.setInputSize(bgr.shape[1::-1])
            _, rows = self._own.network.detect(np.ascontiguousarray(bgr))
        except cv2.error as error:
            raise damaged(SFACE, self._weights) from error
        listed = [] if rows is None else rows.tolist()
        return [YuNetDetection(tuple(row[:4]), np.array(row[4:14]).view(complex), row[14]) for row in listed]
