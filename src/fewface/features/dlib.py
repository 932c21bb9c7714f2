"""Deep features from dlib's ResNet, after its 5-point alignment."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from fewface.errors import InputError
from fewface.features.network import Network, require, resolve
from fewface.imaging.frames import COLOUR


class Dlib(Network):
    """`weights` is the folder of its two files."""

    kind: Literal["dlib"]
    weights: str = "$FEWFACE_DLIB"

    def model_files(self, folder: Path) -> list[Path]:
        """The 5-point landmark model and the network."""
        names = ["shape_predictor_5_face_landmarks.dat", "dlib_face_recognition_resnet_model_v1.dat"]
        advice = f"Unpack {' and '.join(names)} from github.com/davisking/dlib-models into that folder."
        try:
            folder = resolve(self.weights, folder)
        except InputError as error:
            raise InputError(f"{error} Set it to a folder. {advice}") from None
        files = [folder / name for name in names]
        if not all(file.is_file() for file in files):
            raise InputError(f"dlib's weights are not in {folder}. {advice}")
        require("dlib", "dlib")
        return files

    def network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        landmarks_file, network_file = self.model_files(folder)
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

        def run(head: np.ndarray) -> np.ndarray:
            head = np.ascontiguousarray(head)
            box = next((box for box in detector(head) if box.contains(usual.center())), usual)
            return np.array(network.compute_face_descriptor(head, landmarks(head, box)))

        return run
