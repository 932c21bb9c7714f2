"""Resizing a stack of images."""

import cv2
import numpy as np

from fewface.errors import InputError


def resize_images(images: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize uint8 images ``(n, H, W)`` or ``(n, H, W, 3)`` to `size`, which is (height, width).

    An axis that shrinks is averaged over areas, so that fine detail does not alias. An axis that grows
    is interpolated linearly.

    >>> resize_images(np.array([[[0, 10, 20, 40]]], dtype=np.uint8), (1, 2))
    array([[[ 5, 30]]], dtype=uint8)
    """
    height, width = size
    if height < 1 or width < 1:
        raise InputError(f"Cannot resize to {height}x{width}: give a height and a width of at least 1.")
    shrunk_size = (min(width, images.shape[2]), min(height, images.shape[1]))
    resized = np.empty((len(images), height, width, *images.shape[3:]), dtype=np.uint8)
    for index, image in enumerate(images):
        shrunk = cv2.resize(image, shrunk_size, interpolation=cv2.INTER_AREA)
        resized[index] = cv2.resize(shrunk, (width, height), interpolation=cv2.INTER_LINEAR)
    return resized
