"""Deep features from dlib's ResNet, after its 5-point alignment."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from fewface.detectors.base import Detection
from fewface.detectors.builtin.dlib import USUAL_POINTS, box_of, five_points, mirrored
from fewface.features.network import Network
from fewface.imaging.frames import COLOUR
from fewface.models.catalog import DLIB
from fewface.models.locations import damaged
from fewface.param_validation import Flag

_CHIN = 16
_ALIGNED = 3  # pixels: a frame that is this close to the five points is right, and steadier than they are


class Dlib(Network):
    """With `mirror`, a row is the mean of those of the face and of its mirror image."""

    kind: Literal["dlib"]
    weights: str = f"${DLIB.variable}"
    mirror: Flag = True

    face_model = DLIB

    def network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        landmarks_file, network_file = self.model_files(folder)
        import dlib

        try:
            landmarks = dlib.shape_predictor(str(landmarks_file))
            network = dlib.face_recognition_model_v1(str(network_file))
        except RuntimeError as error:
            raise damaged(DLIB, network_file) from error
        detector = dlib.get_frontal_face_detector()

        step = COLOUR.right - COLOUR.left
        in_frame = COLOUR.left + step * USUAL_POINTS
        usual = Detection((20, 34, 120, 120))  # where dlib's detector puts its box around the frame's eyes

        def embed(head: np.ndarray, points: np.ndarray) -> np.ndarray:
            parts = dlib.points([dlib.point(round(point.real), round(point.imag)) for point in points])
            shape = dlib.full_object_detection(dlib.rectangle(0, 0, *COLOUR.shape), parts)
            row = np.array(network.compute_face_descriptor(np.ascontiguousarray(head), shape))
            return row / np.linalg.norm(row)

        def run(head: np.ndarray) -> np.ndarray:
            # dlib's crop reaches a little below the frame, and would be black there.
            head = np.pad(head, [(0, _CHIN), (0, 0), (0, 0)], "edge")
            faces = (Detection(box_of(box)) for box in detector(head))
            points = five_points(landmarks, head, next(filter(usual.overlaps, faces), usual))
            if abs(np.polyval(np.polyfit(USUAL_POINTS, points, 1), USUAL_POINTS) - in_frame).max() < _ALIGNED:
                points = in_frame
            views = [(head, points), (head[:, ::-1], mirrored(points, head.shape[1]))]
            return np.sum([embed(*view) for view in views[: 1 + self.mirror]], axis=0)

        return run
