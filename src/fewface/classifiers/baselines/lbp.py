"""Histograms of local binary patterns (LBP), compared by the χ² distance."""

from itertools import product

import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.grouping import best_by_person
from fewface.imaging.patches import grid_cells
from fewface.param_validation import Count, Shape
from fewface.search.chi2 import chi2_distances

# A pattern is uniform if its bits change at most twice around the circle. The 58 uniform patterns have a
# histogram bin each, and all others share the last one.
_PATTERNS = np.arange(256, dtype=np.uint8)
_IS_UNIFORM = np.bitwise_count(_PATTERNS ^ (_PATTERNS << 1 | _PATTERNS >> 7)) <= 2
N_BINS = int(_IS_UNIFORM.sum()) + 1
BIN_OF_PATTERN = np.where(_IS_UNIFORM, np.cumsum(_IS_UNIFORM) - 1, N_BINS - 1)


def local_patterns(images: np.ndarray, radius: int) -> np.ndarray:
    """Return the 8-bit local binary pattern of each pixel of the images ``(n, H, W)``.

    Each bit stands for one of 8 points on a circle around the pixel, and is 1 if that point is no darker.
    Points between pixels are interpolated, and the border is repeated outwards.

    >>> f"{local_patterns(np.array([[[0, 0, 0], [5, 5, 5], [9, 9, 9]]]), 1)[0, 1, 1]:08b}"
    '00011111'
    """
    images = images.astype(np.float32)
    _, height, width = images.shape
    padded = np.pad(images, ((0, 0), (radius, radius), (radius, radius)), mode="edge")
    patterns = np.zeros(images.shape, dtype=np.uint8)
    for bit in range(8):
        point = radius + radius * np.array([np.sin(bit * np.pi / 4), np.cos(bit * np.pi / 4)]).round(12)
        # Differences are interpolated, not grey levels, so that a flat region gives exactly zero.
        difference = np.zeros_like(images)
        tops, lefts = ({int(np.floor(coordinate)), int(np.ceil(coordinate))} for coordinate in point)
        for top, left in product(tops, lefts):
            weight = float(np.prod(1 - np.abs(point - (top, left))))
            difference += weight * (padded[:, top : top + height, left : left + width] - images)
        patterns |= (difference >= 0).astype(np.uint8) << bit
    return patterns


class LBPClassifier(ImageClassifier):
    """Local binary pattern (LBP) histograms with nearest neighbour (Ahonen et al. 2006).

    Each cell of a grid gives a histogram of uniform 8-point patterns that sums to 1. The distance between
    two images is the mean over all bins of ``(aᵢ - bᵢ)² / (aᵢ + bᵢ)``. All cells have equal weight.

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    grid : (rows, columns)
        The number of cells down and across the image.
    radius : int
        The radius of the circle of points, in pixels.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (2, 16 * 16))
    >>> LBPClassifier().fit(faces, ["ann", "bob"]).predict(faces / 4 + 100).tolist()
    ['ann', 'bob']
    """

    def __init__(self, image_shape: Shape | None = None, grid: Shape = (7, 7), radius: Count = 1) -> None:
        self.image_shape = image_shape
        self.grid = grid
        self.radius = radius

    def _histograms(self, rows: np.ndarray) -> np.ndarray:
        """Return the histograms of each image's cells side by side, ``(n, n_cells * N_BINS)``."""
        bins = BIN_OF_PATTERN[local_patterns(self._as_images(rows), self.radius)]
        # Each image gets a separate range of bins, so that one `bincount` serves all of them.
        bins += N_BINS * np.arange(len(rows))[:, None, None]
        cells = (bins[:, *cell] for cell in grid_cells(bins.shape[1:], self._effective_grid(self.grid)))
        shares = (np.bincount(cell.ravel(), minlength=len(rows) * N_BINS) / cell[0].size for cell in cells)
        return np.hstack([share.reshape(-1, N_BINS) for share in shares], dtype=np.float32)

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        self.features_ = self._histograms(gallery)
        self.people_ = people

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return best_by_person(-chi2_distances(self._histograms(probes), self.features_), self.people_)
