"""Synthetic images without a face, which a gallery of uncropped images must reject."""

from collections.abc import Iterator

import cv2
import numpy as np

from fewface.imaging.frames import GREY_CROP

_N_PER_KIND = 10  # The number of clouds, and of heaps of shapes.


def non_faces() -> list[np.ndarray]:
    """Return a fixed list of RGB images: blanks, noise, clouds and heaps of shapes."""
    rng = np.random.default_rng(0)
    images = [np.full((*GREY_CROP.shape, 3), level, np.uint8) for level in (0, 128, 255)]
    images.append(rng.integers(0, 256, (*GREY_CROP.shape, 3), np.uint8))
    for number, pattern in enumerate(_patterns(rng)):
        saturation = rng.uniform(0, 1)
        if number % 3 == 0:  # Every third image is grey.
            saturation = 0.0
        pattern = (1 - saturation) * pattern[..., :1] + saturation * pattern
        pattern = (pattern - pattern.mean()) / pattern.std() * rng.uniform(5, 70) + rng.uniform(30, 200)
        images.append(pattern.clip(0, 255).astype(np.uint8))
    return images


def _patterns(rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield clouds and heaps of shapes in turn, as float RGB images of no particular range."""
    height, width = GREY_CROP.shape
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))[..., None] + 0.01
    for slope in np.linspace(1, 3, _N_PER_KIND):
        spectrum = np.fft.rfft2(rng.normal(size=(height, width, 3)), axes=(0, 1)) / frequency**slope
        yield np.fft.irfft2(spectrum, GREY_CROP.shape, axes=(0, 1))
        # Ever smaller shapes that hide each other have the edges of natural scenes ("dead leaves").
        heap = np.zeros((height, width, 3), np.float32)
        for radius in np.geomspace(width, rng.uniform(3, 20), rng.integers(10, 80)):
            box = (
                rng.uniform(0, GREY_CROP.shape[::-1]),
                radius * rng.uniform(0.3, 2, 2),
                rng.uniform(0, 180),
            )
            cv2.ellipse(heap, box, rng.uniform(0, 1, 3).tolist(), -1)  # type: ignore[arg-type]
        yield cv2.GaussianBlur(heap, (0, 0), slope / 2)
