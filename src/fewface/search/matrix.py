"""The matrix P of distances between all gallery images, which guides D-ML-ANN and DEM."""

import numpy as np

from fewface.kernels.jit import run_in_threads
from fewface.search.kernels import fill_distances
from fewface.search.memory_limit import check_matrix_fits
from fewface.search.metrics import Metric, prepare_rows

_BAND_WIDTH = 32  # The number of the matrix's columns that are computed together.


def gallery_distances(X: np.ndarray, metric: Metric = "chi2") -> np.ndarray:
    """Return the symmetric float32 matrix of distances between the rows of `X`.

    >>> gallery_distances(np.array([[1, 0], [0, 1]]))
    array([[0., 1.],
           [1., 0.]], dtype=float32)
    """
    check_matrix_fits(len(X))
    rows = prepare_rows(X, metric)
    matrix = np.empty((len(rows), len(rows)), np.float32)
    band_starts = range(0, len(rows), _BAND_WIDTH)

    def fill_bands(bands: slice) -> None:
        """Compute each band of columns from the diagonal down, and mirror it into the upper triangle."""
        for start in band_starts[bands]:
            band = slice(start, start + _BAND_WIDTH)
            lower = np.empty((len(rows) - start, len(rows[band])), np.float32)
            fill_distances(rows[start:], rows[band], metric == "cosine", lower)
            # Make the square on the diagonal exactly symmetric, with zeros on the diagonal itself.
            corner = np.tril(lower[:_BAND_WIDTH], -1)
            lower[:_BAND_WIDTH] = corner + corner.T
            matrix[start:, band] = lower
            matrix[band, start:] = lower.T

    # The longest bands come first, so the threads finish at about the same time.
    run_in_threads(fill_bands, len(band_starts), _BAND_WIDTH * rows.size // 2)
    return matrix
