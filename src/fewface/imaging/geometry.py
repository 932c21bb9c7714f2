"""Resizing, rotating and cropping one image, and converting it to grey."""

import cv2
import numpy as np


def to_grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def resize_image(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize an image to `shape`, which is (height, width), without aliasing."""
    shrinking = shape[0] * shape[1] < image.shape[0] * image.shape[1]
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def resize_quickly(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize an image in a time that depends only on `shape`. Very fine detail may alias."""
    height, width = shape
    if height * width >= image.shape[0] * image.shape[1] / 4:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return resize_image(cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR), shape)


def shrink_to_fit(image: np.ndarray, max_side: int) -> np.ndarray:
    """Return an image scaled down, if necessary, so that neither side is longer than `max_side`."""
    height, width = image.shape[:2]
    factor = min(1, max_side / max(height, width))
    return resize_image(image, (max(1, round(height * factor)), max(1, round(width * factor))))


def similarity_matrix(step: complex, origin: complex) -> np.ndarray:
    """Return OpenCV's 2x3 matrix for the transform that takes a point p = x + iy to ``origin + step * p``."""
    return np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])


def warp_window(
    image: np.ndarray,
    centre: complex,
    step: complex,
    shape: tuple[int, int],
    anchor: complex | None = None,
    quickly: bool = False,
) -> np.ndarray:
    """Return a rotated and scaled window of an image. Beyond the image, its edge is repeated.

    `shape` is the window's (height, width), and points are complex numbers x + iy. The window's pixel p shows
    the image at ``centre + step * (p - anchor)``. By default `anchor` is the window's centre. `quickly`
    bounds the time for a large face, at the price of some aliasing.

    >>> warp_window(np.arange(9, dtype=np.uint8).reshape(3, 3), 1 + 1j, 1j, (1, 3))
    array([[1, 4, 7]], dtype=uint8)
    """
    height, width = shape
    anchor = complex(width - 1, height - 1) / 2 if anchor is None else anchor
    # Sample about once for each of the image's pixels and average, so that fine detail does not alias.
    oversampling = max(1, round(abs(step)))
    if quickly:
        oversampling = min(oversampling, 2)
    origin = centre - step * (anchor + (1 + 1j) * (oversampling - 1) / (2 * oversampling))
    matrix = similarity_matrix(step / oversampling, origin)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    oversampled = cv2.warpAffine(
        image,
        matrix,
        (width * oversampling, height * oversampling),
        flags=flags,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return resize_image(oversampled, shape)
