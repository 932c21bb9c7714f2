"""The distances between all gallery images, which D-ML-ANN and DEM look up."""

import numpy as np

from fewface.kernels.jit import in_threads
from fewface.search.kernels import fill_distances
from fewface.search.memory_limit import check_matrix_fits
from fewface.search.metrics import Metric, prepare

_BAND = 32


def gallery_distances(X: np.ndarray, metric: Metric = "chi2") -> np.ndarray:
    """Give the symmetric float32 matrix of distances between the rows of `X`.

    >>> gallery_distances(np.array([[1, 0], [0, 1]]))
    array([[0., 1.],
           [1., 0.]], dtype=float32)
    """
    check_matrix_fits(len(X))
    rows = prepare(X, metric)
    matrix = np.empty((len(rows), len(rows)), np.float32)
    firsts = range(0, len(rows), _BAND)

    def task(part: slice) -> None:
        for first in firsts[part]:
            band, below = (
                slice(first, first + _BAND),
                np.empty((len(rows) - first, len(rows[first : first + _BAND])), np.float32),
            )
            fill_distances(rows[first:], rows[band], metric == "cosine", below)
            corner = np.tril(below[:_BAND], -1)
            below[:_BAND] = corner + corner.T
            matrix[first:, band], matrix[band, first:] = below, below.T

    in_threads(task, len(firsts), _BAND * rows.size // 2)  # the longest bands come first
    return matrix
