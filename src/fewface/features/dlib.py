"""The input `dlib`: embeddings from dlib's ResNet, after its five-point alignment."""

from pathlib import Path
from typing import Literal

import numpy as np

from fewface.detectors.base import Detection, fit_eyes
from fewface.detectors.builtin.dlib import (
    MEAN_LANDMARKS,
    mirror_landmarks,
    predict_landmarks,
    rectangle_to_box,
)
from fewface.features.network import FaceModelInput, Network
from fewface.imaging.frames import COLOUR_CROP
from fewface.models.catalog import DLIB
from fewface.models.locations import damaged_weights_error
from fewface.param_validation import Flag

# The rows of pixels added below the head. dlib's crop reaches a little beyond it, and would be black there.
_CHIN_PADDING = 16
# If the detected landmarks agree with the head's alignment to within this many pixels, their average
# positions are used instead, since those are less noisy.
_ALIGNMENT_TOLERANCE = 3
# The box that dlib's detector usually puts around the face in an aligned head.
_EXPECTED_FACE = Detection((20, 34, 120, 120))


class DlibInput(FaceModelInput):
    """Embeddings from dlib. With `mirror`, those of the face and of its mirror image are averaged."""

    kind: Literal["dlib"]
    weights: str = f"${DLIB.environment_variable}"
    mirror: Flag = True

    face_model = DLIB

    def load_network(self, folder: Path) -> Network:
        landmarks_file, network_file = self.model_files(folder)
        import dlib

        try:
            predictor = dlib.shape_predictor(str(landmarks_file))
            network = dlib.face_recognition_model_v1(str(network_file))
        except RuntimeError as error:
            raise damaged_weights_error(DLIB, network_file) from error
        detector = dlib.get_frontal_face_detector()

        average_points = COLOUR_CROP.left + (COLOUR_CROP.right - COLOUR_CROP.left) * MEAN_LANDMARKS

        def find_landmarks(head: np.ndarray) -> np.ndarray:
            """Return the five landmarks by which to align a head, as complex pixel positions x + iy."""
            faces = (Detection(rectangle_to_box(box)) for box in detector(head))
            face = next(filter(_EXPECTED_FACE.overlaps, faces), _EXPECTED_FACE)
            points = predict_landmarks(predictor, head, face)
            left, right = (complex(*eye) for eye in fit_eyes(points, MEAN_LANDMARKS))
            fitted_points = left + (right - left) * MEAN_LANDMARKS
            if abs(fitted_points - average_points).max() < _ALIGNMENT_TOLERANCE:
                return average_points
            return points

        def embed_at(head: np.ndarray, points: np.ndarray) -> np.ndarray:
            """Return the unit-length embedding of a head, after aligning it by the given landmarks."""
            parts = dlib.points([dlib.point(round(point.real), round(point.imag)) for point in points])
            shape = dlib.full_object_detection(dlib.rectangle(0, 0, *COLOUR_CROP.shape), parts)
            embedding = np.array(network.compute_face_descriptor(np.ascontiguousarray(head), shape))
            return embedding / np.linalg.norm(embedding)

        def embed_head(head: np.ndarray) -> np.ndarray:
            head = np.pad(head, [(0, _CHIN_PADDING), (0, 0), (0, 0)], "edge")
            points = find_landmarks(head)
            embeddings = [embed_at(head, points)]
            if self.mirror:
                embeddings.append(embed_at(head[:, ::-1], mirror_landmarks(points, head.shape[1])))
            return np.sum(embeddings, axis=0)  # The extractor scales this to unit length.

        return Network(lambda heads: [embed_head(head) for head in heads])
