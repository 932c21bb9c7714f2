"""Histograms of local binary patterns, matched by χ²."""

from itertools import product

import numpy as np

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.grouping import best_by_person
from fewface.imaging.patches import grid_cells
from fewface.param_validation import Count, Shape
from fewface.search.chi2 import chi2_distances

# The 58 patterns that change at most twice around the circle have a bin each, and the rest share one.
_PATTERNS = np.arange(256, dtype=np.uint8)
_UNIFORM = np.bitwise_count(_PATTERNS ^ (_PATTERNS << 1 | _PATTERNS >> 7)) <= 2
N_BINS = int(_UNIFORM.sum()) + 1
BIN = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, N_BINS - 1)


def local_patterns(images: np.ndarray, radius: int) -> np.ndarray:
    """Give each pixel a bit for each of 8 points on a circle around it: 1 where the point is no darker.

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
        for top, left in product(*({int(np.floor(place)), int(np.ceil(place))} for place in point)):
            weight = float(np.prod(1 - np.abs(point - (top, left))))
            difference += weight * (padded[:, top : top + height, left : left + width] - images)
        patterns |= (difference >= 0).astype(np.uint8) << bit
    return patterns


class LBPClassifier(ImageClassifier):
    """Local binary pattern (LBP) histograms with nearest neighbour (Ahonen et al. 2006).

    Each cell of a grid gives a histogram of uniform 8-point patterns that sums to 1. The distance between
    two images is the mean over all bins of ``(aᵢ - bᵢ)² / (aᵢ + bᵢ)``. Cells weigh equally.

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    grid : (rows, columns)
        The cells.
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
        bins = BIN[local_patterns(self._images(rows), self.radius)]
        bins += N_BINS * np.arange(len(rows))[:, None, None]  # so that one count serves all the images
        cells = (bins[:, *cell] for cell in grid_cells(bins.shape[1:], self._grid(self.grid)))
        shares = (np.bincount(cell.ravel(), minlength=len(rows) * N_BINS) / cell[0].size for cell in cells)
        return np.hstack([share.reshape(-1, N_BINS) for share in shares], dtype=np.float32)

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        self.features_, self.people_ = self._histograms(gallery), people

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return best_by_person(-chi2_distances(self._histograms(probes), self.features_), self.people_)
