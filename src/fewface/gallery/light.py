"""Strangers under a gallery's own harsh light, whose shadows can match better than a face does."""

import cv2
import numpy as np
from numpy.typing import NDArray

_SHADING = 3  # pixels: what is wider than this in a crop is taken for light, and what is finer for the face
_HARSH = 0.5  # how far a crop's sides differ, as a share of its mean; evenly lit faces stay far below


def _light(face: NDArray[np.uint8]) -> NDArray[np.float32]:
    return cv2.GaussianBlur(face.astype(np.float32), (0, 0), _SHADING) + 1  # type: ignore[return-value]


def relit(strangers: NDArray[np.uint8], enrolled: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Grey crops of strangers, each in the light of one of the harshly lit `enrolled`. None if none is."""
    lights = [
        light for light in map(_light, enrolled) if abs(light - light[:, ::-1]).mean() > _HARSH * light.mean()
    ]
    faces = [
        face * lights[i % len(lights)] / _light(face) for i, face in enumerate(strangers if lights else ())
    ]
    return np.clip(faces, 0, 255).astype(np.uint8)
