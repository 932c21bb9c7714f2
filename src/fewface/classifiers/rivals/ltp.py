"""Tan and Triggs's illumination normalization, and local ternary patterns matched by distance transform."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field
from scipy.ndimage import correlate, gaussian_filter

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.baselines.lbp import BIN_OF_PATTERN, N_BINS
from fewface.classifiers.grouping import best_by_person
from fewface.param_validation import ParameterError, Positive, Shape

PixelLength = Annotated[float, Field(gt=0, le=100, strict=True)]

# The exponent and the clipping level of the contrast equalization, as published.
_ALPHA = 0.1
_TAU = 10

_FLAT_TOLERANCE = 1e-10  # A difference below this share of the brightest pixel is rounding error.
_MAX_LEVEL = 255  # A distance from 0 to `reach` is stored in one byte, as a level from 0 to this.


def normalize_illumination(images: np.ndarray, gamma: float, sigmas: tuple[float, float]) -> np.ndarray:
    """Return the images ``(n, H, W)`` after Tan and Triggs's preprocessing, with values within ±10.

    The steps are gamma correction, a difference of Gaussians and contrast equalization.
    """
    powered = np.sign(images) * np.abs(images) ** gamma
    inner, outer = (gaussian_filter(powered, sigma, mode="nearest", axes=(1, 2)) for sigma in sigmas)
    filtered = inner - outer
    filtered[np.abs(filtered) <= _FLAT_TOLERANCE * np.abs(powered).max(axis=(1, 2), keepdims=True)] = 0
    for limit in (np.inf, _TAU):
        scale = (np.minimum(np.abs(filtered), limit) ** _ALPHA).mean(axis=(1, 2), keepdims=True) ** (
            1 / _ALPHA
        )
        filtered /= np.where(scale > 0, scale, 1)
    return _TAU * np.tanh(filtered / _TAU)


def ternary_patterns(images: np.ndarray, radius: float, threshold: float) -> np.ndarray:
    """Return each pixel's upper and lower 8-bit pattern, of shape ``(n, 2, H, W)``.

    The upper pattern marks which of 8 points around the pixel are brighter by at least `threshold`, and the
    lower one which are darker by as much. Points between pixels are interpolated, and the border is repeated
    outwards.

    >>> image = np.array([[[0.0, 0, 0], [5, 5, 5], [9, 9, 9]]])
    >>> [f"{pattern:08b}" for pattern in ternary_patterns(image, 1, 0.1)[0, :, 1, 1]]
    ['00001110', '11100000']
    """
    offsets = np.arange(-np.ceil(radius), np.ceil(radius) + 1)
    patterns = np.zeros((len(images), 2, *images.shape[1:]), np.uint8)
    for bit in range(8):
        y, x = radius * np.sin(bit * np.pi / 4), radius * np.cos(bit * np.pi / 4)
        bilinear = np.outer(np.maximum(0, 1 - np.abs(offsets - y)), np.maximum(0, 1 - np.abs(offsets - x)))
        difference = correlate(images, bilinear[None], mode="nearest") - images
        differs = np.stack([difference >= threshold, difference <= -threshold], axis=1)
        patterns |= differs.astype(np.uint8) << bit
    return patterns


def distance_maps(bins: np.ndarray, reach: float) -> np.ndarray:
    """Return the distance from each pixel to the nearest pixel of each bin, as ``(H, W, N_BINS)``.

    `bins` holds the bin of each pixel's pattern. Distances are capped at `reach`, and given in 255ths of it.
    """
    maps = np.full((N_BINS, *bins.shape), _MAX_LEVEL, np.uint8)
    for present in np.unique(bins):
        distances = cv2.distanceTransform(
            (bins != present).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
        )
        maps[present] = np.rint(np.minimum(distances, reach) / reach * _MAX_LEVEL)
    return np.moveaxis(maps, 0, -1)


class LTPClassifier(ImageClassifier):
    """Local ternary patterns (LTP) after illumination normalization (Tan and Triggs 2010).

    Each pixel ``p`` has an upper and a lower uniform pattern. If ``d(p)`` is the distance from ``p`` to the
    nearest pixel of a gallery image that has the probe's pattern, the probe's distance to that image is::

        mean min(d(p), reach) / reach

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    gamma : float
        The power that grey values are raised to.
    sigmas : (float, float)
        The widths of the inner and the outer Gaussian, in pixels.
    radius : float
        The radius of the circle of points, in pixels.
    threshold : float
        How much a point must differ from the centre, after normalizing.
    reach : float
        The distance, in pixels, at which a pattern counts as missing.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (2, 16 * 16))
    >>> shaded = faces * np.tile(np.linspace(0.05, 1, 16), 16)
    >>> LTPClassifier().fit(faces, ["ann", "bob"]).predict(shaded).tolist()
    ['ann', 'bob']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        gamma: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.2,
        sigmas: tuple[PixelLength, PixelLength] = (1, 2),
        radius: PixelLength = 2,
        threshold: Positive = 0.1,
        reach: Positive = 6,
    ) -> None:
        self.image_shape = image_shape
        self.gamma = gamma
        self.sigmas = sigmas
        self.radius = radius
        self.threshold = threshold
        self.reach = reach

    def _pattern_bins(self, rows: np.ndarray) -> np.ndarray:
        """Return the bins of each pixel's upper and lower pattern, of shape ``(n, 2, H, W)``."""
        normalized = normalize_illumination(self._as_images(rows), self.gamma, self.sigmas)
        return BIN_OF_PATTERN.astype(np.uint8)[ternary_patterns(normalized, self.radius, self.threshold)]

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        if self.sigmas[0] >= self.sigmas[1]:
            raise ParameterError("sigmas", f"{self.sigmas!r} is not valid. The first must be the smaller.")
        # The gallery runs along the last axis, so that one look-up serves all its images.
        self.maps_ = np.empty((2 * gallery.shape[1] * N_BINS, len(gallery)), np.uint8)
        for column, upper_and_lower in zip(self.maps_.T, self._pattern_bins(gallery), strict=True):
            column[:] = np.ravel([distance_maps(bins, self.reach) for bins in upper_and_lower])
        self.people_ = people

    def _score(self, probes: np.ndarray) -> np.ndarray:
        starts = np.arange(0, len(self.maps_), N_BINS)
        sums = [
            self.maps_[starts + bins.ravel()].sum(axis=0, dtype=np.uint32)
            for bins in self._pattern_bins(probes)
        ]
        return best_by_person(np.array(sums) / (-_MAX_LEVEL * len(starts)), self.people_)
