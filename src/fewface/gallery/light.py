"""Strangers under a gallery's own harsh light, whose shadows can match better than a face does."""

import cv2
import numpy as np
from numpy.typing import NDArray

_SHADING = 3  # pixels: what is wider than this in a crop is taken for light, and what is finer for the face
_HARSH = 0.5  # how far a crop's sides differ, as a share of its mean; evenly lit faces stay far below


def _light(face: NDArray[np.uint8]) -> NDArray[np.float32]:
    return cv2.GaussianBlur(face.astype(np.float32), (0, 0), _SHADING) + 1  # type: ignore[return-value]


def harsh_lights(faces: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
    """The lights of those grey crops that are harshly lit."""
    return [
        light for light in map(_light, faces) if abs(light - light[:, ::-1]).mean() > _HARSH * light.mean()
    ]


def relit(strangers: NDArray[np.uint8], lights: list[NDArray[np.float32]]) -> NDArray[np.uint8]:
    """Grey crops, each in one of the lights."""
    faces = [face * lights[i % len(lights)] / _light(face) for i, face in enumerate(strangers)]
    return np.clip(faces, 0, 255).astype(np.uint8)
