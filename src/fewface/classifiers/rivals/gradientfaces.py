"""Gradientfaces: the gradient's direction at each pixel, which smooth changes of lighting do not affect."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.grouping import best_by_person
from fewface.param_validation import Shape

_FULL_TURN = 2**16  # Angles are stored as 16-bit integers, whose differences wrap around as angles do.
_FLAT_TOLERANCE = 1e-10  # A derivative below this share of the brightest pixel is rounding error.


def gradient_angles(images: np.ndarray, sigma: float) -> np.ndarray:
    """Return the gradient's angle in radians at each pixel of the images ``(n, H, W)``, or 0 where flat.

    The images are smoothed by a Gaussian of width `sigma`, then differentiated with the same Gaussian.

    >>> np.degrees(gradient_angles(np.array([[[0.0, 0], [9, 9]]]), 0.75)).tolist()
    [[[90.0, 90.0], [90.0, 90.0]]]
    """
    smooth = gaussian_filter(images, sigma, mode="nearest", axes=(1, 2))
    floor = _FLAT_TOLERANCE * np.abs(images).max(axis=(1, 2), keepdims=True)

    def derivative(order: tuple[int, int]) -> np.ndarray:
        slope = gaussian_filter(smooth, sigma, order, mode="nearest", axes=(1, 2))
        return np.where(np.abs(slope) > floor, slope, 0)

    return np.arctan2(derivative((1, 0)), derivative((0, 1)))


class GradientfacesClassifier(ImageClassifier):
    """Gradientfaces (Zhang et al. 2009), with nearest neighbour.

    Each pixel becomes the angle ``G = atan2(∂I/∂y, ∂I/∂x)`` of the smoothed image. The distance between two
    images is::

        mean min(|G - G'|, 2π - |G - G'|)

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    sigma : float
        The width, in pixels, of the Gaussian that smooths and of the one whose derivatives are taken.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (2, 16 * 16))
    >>> GradientfacesClassifier().fit(faces, ["ann", "bob"]).predict(faces / 4 + 100).tolist()
    ['ann', 'bob']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        sigma: Annotated[float, Field(ge=0.2, le=100, strict=True)] = 0.75,
    ) -> None:
        self.image_shape = image_shape
        self.sigma = sigma

    def _quantized_angles(self, rows: np.ndarray) -> np.ndarray:
        turns = gradient_angles(self._as_images(rows), self.sigma).reshape(len(rows), -1) / (2 * np.pi)
        return np.rint(turns * _FULL_TURN).astype(np.int32).astype(np.int16)

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        self.features_ = self._quantized_angles(gallery)
        self.people_ = people

    def _score(self, probes: np.ndarray) -> np.ndarray:
        # In int16, the absolute value of half a turn overflows. Viewed as unsigned, it is right again.
        distances = [
            np.abs(self.features_ - angles).view(np.uint16).mean(axis=1)
            for angles in self._quantized_angles(probes)
        ]
        return best_by_person(np.array(distances) * (-2 * np.pi / _FULL_TURN), self.people_)
