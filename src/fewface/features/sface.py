"""The input `sface`: embeddings from SFace, run by OpenCV after its five-point alignment."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from fewface.detectors.builtin.yunet import MEAN_LANDMARKS, YuNet
from fewface.errors import InputError
from fewface.features.network import FaceModelInput
from fewface.imaging.frames import COLOUR_CROP
from fewface.models.catalog import SFACE
from fewface.models.locations import damaged_weights_error

# Landmarks that lie further than this from their average positions, in eye distances, are another face's.
_MAX_LANDMARK_OFFSET = 0.5


class SfaceInput(FaceModelInput):
    """Embeddings from SFace. YuNet finds the landmarks by which each face is aligned."""

    kind: Literal["sface"]
    weights: str = f"${SFACE.environment_variable}"

    face_model = SFACE

    def load_network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        detector_file, network_file = self.model_files(folder)
        detector = YuNet(detector_file)
        try:
            network = cv2.FaceRecognizerSF.create(str(network_file), "")
        except cv2.error as error:
            raise damaged_weights_error(SFACE, network_file) from error

        def embed_head(head: np.ndarray) -> np.ndarray:
            points = find_landmarks(head, detector)
            # OpenCV takes a face in the form of YuNet's output: a box, the landmarks and a confidence.
            face = np.array([[0, 0, 0, 0, *points.view(float), 1]], np.float32)
            try:
                return network.feature(network.alignCrop(cv2.cvtColor(head, cv2.COLOR_RGB2BGR), face))
            except cv2.error as error:
                raise InputError(f"{network_file} failed in OpenCV {cv2.__version__}: {error}") from error

        return embed_head


def find_landmarks(head: np.ndarray, detector: YuNet) -> np.ndarray:
    """Return the five landmarks of an aligned head, as complex pixel positions x + iy.

    If YuNet detects no face in the middle of the image, the landmarks' average positions are returned.
    """
    eye_to_eye = COLOUR_CROP.right - COLOUR_CROP.left
    average_points = COLOUR_CROP.left + eye_to_eye * MEAN_LANDMARKS
    for detection in detector(head):
        if abs(detection.points - average_points).mean() < _MAX_LANDMARK_OFFSET * abs(eye_to_eye):
            return detection.points
    return average_points
