"""Histograms of oriented gradients (HOG), as OpenCV computes them."""

import cv2
import numpy as np

from fewface.errors import InputError
from fewface.imaging.opencv_version import require_opencv_4


def hog_features(images: np.ndarray, cell: int, bins: int, block: int = 1) -> np.ndarray:
    """Return a float32 HOG vector for each grey image of a uint8 stack (n, height, width).

    `cell` is the side of a cell in pixels, `bins` the number of orientations, and `block` the side in cells
    of the blocks that are normalized together. Blocks step by one cell.

    >>> hog_features(np.zeros((2, 40, 30), np.uint8), cell=10, bins=8).shape
    (2, 96)
    """
    if images.ndim != 3 or images.dtype != np.uint8:
        raise InputError(
            f"HOG needs grey uint8 images of shape (n, height, width), not {images.dtype} {images.shape}."
        )
    if cell < 2 or bins < 2 or block < 1:
        raise InputError(f"HOG needs cell >= 2, bins >= 2 and block >= 1, not {cell}, {bins} and {block}.")
    height, width = images.shape[1:]
    side = cell * block
    if height % cell or width % cell or side > min(height, width):
        valid_size = (max(side, round(length / cell) * cell) for length in (height, width))
        raise InputError(
            f"HOG cells of {cell} pixels, in blocks of {block}x{block}, do not tile an image of "
            f"{height}x{width}. Change the cell, or resize to {'x'.join(map(str, valid_size))}."
        )
    require_opencv_4()
    descriptor = cv2.HOGDescriptor((width, height), (side, side), (cell, cell), (cell, cell), bins)
    features = np.empty((len(images), descriptor.getDescriptorSize()), np.float32)
    for row, image in zip(features, images, strict=True):
        row[:] = descriptor.compute(np.ascontiguousarray(image))
    return features
