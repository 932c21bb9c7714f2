"""What the face networks share."""

from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from fewface.errors import InputError
from fewface.imaging.frames import COLOUR


def embed_each(faces_rgb: np.ndarray, network: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Unit rows from a network, run on one face at a time so that no row depends on another."""
    if faces_rgb.shape[1:] != (*COLOUR.shape, 3) or faces_rgb.dtype != np.uint8 or not len(faces_rgb):
        raise InputError(
            f"Deep features need find_face's colour frames, uint8 of shape (n, {COLOUR.shape[0]}, "
            f"{COLOUR.shape[1]}, 3), not {faces_rgb.dtype} of shape {faces_rgb.shape}."
        )
    faces = tqdm(faces_rgb, desc="deep features", unit="face", delay=1, mininterval=0.5)
    rows = np.array([np.ravel(network(face)) for face in faces], dtype=np.float64)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not np.isfinite(lengths).all():
        raise InputError("The model gave values that are not finite. Check its `mean` and `scale`.")
    return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)
