"""The input `sface`: embeddings from SFace, after five-point alignment by YuNet."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from fewface.detectors.base import fit_eyes
from fewface.features.base import Extractor
from fewface.features.input_format import InputFormat
from fewface.features.network import FaceModelInput, Network
from fewface.imaging.frames import COLOUR_CROP
from fewface.models.catalog import SFACE
from fewface.models.locations import damaged_weights_error
from fewface.models.onnx_runtime import open_catalogued_network
from fewface.models.yunet import MEAN_LANDMARKS, YuNet

_MIN_SCORE = 0.8  # YuNet's landmarks are used if its detection has this score.
# Landmarks that lie further than this from their average positions, in eye distances, are another face's.
_MAX_LANDMARK_OFFSET = 0.5


class SfaceInput(FaceModelInput):
    """Embeddings from SFace. YuNet finds the landmarks by which each face is aligned."""

    kind: Literal["sface"]
    weights: str = f"${SFACE.environment_variable}"

    face_model = SFACE
    thread_safe = True

    def load_network(self, folder: Path) -> Network:
        yunet = YuNet(self.model_files(folder)[0])
        return self._network(folder, lambda head: InputFormat().tensor(head, *_find_eyes(head, yunet)))

    def reuses_alignment_of(self, detector: str) -> bool:
        return detector == SFACE.detector

    def extractor_for_aligned(self, folder: Path) -> Extractor:
        return self._network(folder, InputFormat().tensor).extractor(self.thread_safe)

    def _network(self, folder: Path, to_tensor: Callable[[np.ndarray], np.ndarray]) -> Network:
        file = self.model_files(folder)[1]
        session = open_catalogued_network(SFACE, file)
        input_name = session.get_inputs()[0].name

        def embed(heads: np.ndarray) -> np.ndarray:
            batch = to_tensor(heads[0])[None]
            try:
                return session.run(None, {input_name: batch})[0]
            except Exception as error:  # ONNX Runtime's errors share no base class.
                raise damaged_weights_error(SFACE, file) from error

        return Network(embed)


def _find_eyes(head: np.ndarray, yunet: YuNet) -> list[complex]:
    """Return the eyes that fit the five landmarks of a head, or their usual places if YuNet sees no face."""
    eye_to_eye = COLOUR_CROP.right - COLOUR_CROP.left
    average_points = COLOUR_CROP.left + eye_to_eye * MEAN_LANDMARKS
    for face in yunet.detect(head, _MIN_SCORE):
        if abs(face.points - average_points).mean() < _MAX_LANDMARK_OFFSET * abs(eye_to_eye):
            return [complex(*eye) for eye in fit_eyes(face.points, MEAN_LANDMARKS)]
    return [COLOUR_CROP.left, COLOUR_CROP.right]
