"""Deep features from dlib's ResNet, after its 5-point alignment."""

from pathlib import Path

import numpy as np

from fewface.errors import InputError
from fewface.features.embedding import embed_each
from fewface.features.embedding_settings import DlibSettings
from fewface.imaging.frames import COLOUR


def embed(faces_rgb: np.ndarray, settings: DlibSettings, root: Path) -> np.ndarray:
    """Turn `find_face`'s colour frames into (n, 128) float32 rows of unit length."""
    landmarks_file, network_file = settings.model_files(root)
    import dlib

    try:
        landmarks = dlib.shape_predictor(str(landmarks_file))
        network = dlib.face_recognition_model_v1(str(network_file))
    except RuntimeError as error:
        raise InputError(
            f"dlib's weights in {network_file.parent} are damaged. Unpack them again."
        ) from error
    detector = dlib.get_frontal_face_detector()

    # Where dlib's own detector puts its box around eyes like the frame's.
    distance = abs(COLOUR.right - COLOUR.left)
    centre, half = (COLOUR.left + COLOUR.right) / 2 + 0.45j * distance, 1.25 * distance
    usual = dlib.rectangle(
        *(round(side + sign * half) for sign in (-1, 1) for side in (centre.real, centre.imag))
    )

    def run(face: np.ndarray) -> np.ndarray:
        face = np.ascontiguousarray(face)
        box = next((box for box in detector(face) if box.contains(usual.center())), usual)
        return np.array(network.compute_face_descriptor(face, landmarks(face, box)))

    return embed_each(faces_rgb, run)
