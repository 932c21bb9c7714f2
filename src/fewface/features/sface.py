"""Deep features from SFace, through OpenCV's FaceRecognizerSF, after its five-point alignment."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from fewface.detectors.builtin.yunet import USUAL_POINTS, YuNet
from fewface.errors import InputError
from fewface.features.network import Network
from fewface.imaging.frames import COLOUR
from fewface.models.catalog import SFACE
from fewface.models.locations import damaged

_NEAR = 0.5  # of the eyes' distance: points that are further from their places belong to another face


class Sface(Network):
    kind: Literal["sface"]
    weights: str = f"${SFACE.variable}"

    face_model = SFACE

    def network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        detector_file, network_file = self.model_files(folder)
        scan = YuNet(detector_file)
        try:
            network = cv2.FaceRecognizerSF.create(str(network_file), "")
        except cv2.error as error:
            raise damaged(SFACE, network_file) from error

        def run(head: np.ndarray) -> np.ndarray:
            points = five_points(head, scan)
            face = np.array([[0, 0, 0, 0, *points.view(float), 1]], np.float32)  # a row as YuNet's
            try:
                return network.feature(network.alignCrop(cv2.cvtColor(head, cv2.COLOR_RGB2BGR), face))
            except cv2.error as error:
                raise InputError(f"{network_file} failed in OpenCV {cv2.__version__}: {error}") from error

        return run


def five_points(head: np.ndarray, scan: YuNet) -> np.ndarray:
    """Those that YuNet sees in an aligned head or, if it sees none in the middle, their usual places."""
    step = COLOUR.right - COLOUR.left
    usual = COLOUR.left + step * USUAL_POINTS
    seen = (find.points for find in scan(head))
    return next((points for points in seen if abs(points - usual).mean() < _NEAR * abs(step)), usual)
