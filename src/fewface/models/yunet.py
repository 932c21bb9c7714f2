"""The YuNet network, which gives the box, five landmarks and a score for each face in an image."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fewface.models.catalog import YUNET
from fewface.models.onnx_runtime import open_catalogued_network

# The eyes, the nose and the mouth's corners of an average face whose eyes lie at 0 and 1. This is the
# template on which ArcFace, SFace and most other face models are trained.
MEAN_LANDMARKS = np.array([0, 1, 0.5 + 0.572j, 0.086 + 1.155j, 0.914 + 1.155j])
# The network predicts a face for each cell of three grids, whose cells are this many pixels wide.
_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{name}_{stride}" for stride in _STRIDES for name in ("cls", "obj", "bbox", "kps")]
_MAX_OVERLAP = 0.3  # Of two boxes with a larger intersection over union, only the better one is kept.
# Several cells predict each face. Averaging their landmarks makes those a third less noisy. A cell counts if
# it is within this many box widths of the best one, and its score is lower by less than the gap.
_MAX_VOTE_DISTANCE, _MAX_VOTE_SCORE_GAP = 0.2, 0.1


class YuNetDetection(NamedTuple):
    """A face as YuNet reports it. `box` is (left, top, width, height), and `score` runs from 0 to 1."""

    box: tuple[float, float, float, float]
    points: np.ndarray  # Complex numbers x + iy, in the order of `MEAN_LANDMARKS`.
    score: float


class YuNet:
    """The loaded network. It gives the boxes of OpenCV's FaceDetectorYN, and threads may share it."""

    def __init__(self, weights: Path) -> None:
        self._session = open_catalogued_network(YUNET, weights, any_size=True)

    def detect(self, rgb: np.ndarray, min_score: float) -> list[YuNetDetection]:
        """Return the faces that have at least this score, with the best first."""
        height, width = rgb.shape[:2]
        # The network takes BGR planes whose sides are multiples of the largest stride.
        planes = np.zeros((1, 3, height + -height % _STRIDES[-1], width + -width % _STRIDES[-1]), np.float32)
        planes[0, ::-1, :height, :width] = cv2.split(rgb)
        outputs = iter(self._session.run(_OUTPUTS, {"input": planes}))
        faces = []
        for stride in _STRIDES:
            is_face, is_object, boxes, landmarks = (next(outputs)[0] for _ in range(4))
            squared_scores = (is_face * is_object).ravel()
            for cell in np.flatnonzero(squared_scores >= min_score**2).tolist():
                row, column = divmod(cell, planes.shape[3] // stride)
                x, y, log_width, log_height = boxes[cell].tolist()
                box_width, box_height = stride * np.e**log_width, stride * np.e**log_height
                left, top = stride * (column + x) - box_width / 2, stride * (row + y) - box_height / 2
                points = stride * (complex(column, row) + landmarks[cell].astype(float).view(complex))
                score = float(squared_scores[cell]) ** 0.5
                faces.append(YuNetDetection((left, top, box_width, box_height), points, score))
        kept = cv2.dnn.NMSBoxes([face.box for face in faces], [face.score for face in faces], 0, _MAX_OVERLAP)
        return [_with_voted_landmarks(faces[index], faces) for index in kept]


def _with_voted_landmarks(best: YuNetDetection, faces: list[YuNetDetection]) -> YuNetDetection:
    """Return a face with the mean landmarks of all the cells that predict it nearly as well."""
    nose, reach = best.points[2], _MAX_VOTE_DISTANCE * best.box[2]
    votes = [
        face.points
        for face in faces
        if abs(face.points[2] - nose) <= reach and face.score > best.score - _MAX_VOTE_SCORE_GAP
    ]
    return best._replace(points=np.mean(votes, axis=0))
