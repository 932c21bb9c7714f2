"""The direction of the gradient at each pixel, which slowly changing light leaves alone."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.grouping import best_by_person
from fewface.param_validation import Shape

_TURN = 2**16  # angles are 16-bit integers, whose differences wrap around as angles do
_FLAT = 1e-10  # a slope under this share of the brightest pixel is rounding, and has no direction


def gradient_angles(images: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth by a Gaussian, take its derivatives, and give their angle in radians: 0 where it is flat.

    >>> np.degrees(gradient_angles(np.array([[[0.0, 0], [9, 9]]]), 0.75)).tolist()
    [[[90.0, 90.0], [90.0, 90.0]]]
    """
    smooth = gaussian_filter(images, sigma, mode="nearest", axes=(1, 2))
    floor = _FLAT * np.abs(images).max(axis=(1, 2), keepdims=True)
    slopes = (
        gaussian_filter(smooth, sigma, order, mode="nearest", axes=(1, 2)) for order in ((1, 0), (0, 1))
    )
    return np.arctan2(*(np.where(np.abs(slope) > floor, slope, 0) for slope in slopes))


class GradientfacesClassifier(ImageClassifier):
    """Gradientfaces (Zhang et al. 2009), with nearest neighbour.

    Each pixel becomes the angle ``G = atan2(∂I/∂y, ∂I/∂x)`` of the smoothed image. Two images are::

        mean min(|G - G'|, 2π - |G - G'|)

    apart.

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

    def _angles(self, rows: np.ndarray) -> np.ndarray:
        turns = gradient_angles(self._images(rows), self.sigma).reshape(len(rows), -1) / (2 * np.pi)
        return np.rint(turns * _TURN).astype(np.int32).astype(np.int16)

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        self.features_, self.people_ = self._angles(gallery), people

    def _score(self, probes: np.ndarray) -> np.ndarray:
        gaps = [np.abs(self.features_ - row).view(np.uint16).mean(axis=1) for row in self._angles(probes)]
        return best_by_person(np.array(gaps) * (-2 * np.pi / _TURN), self.people_)
