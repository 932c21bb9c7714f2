"""The two metrics: which rows each takes, and the distances between all pairs of them."""

from typing import Any, Literal, get_args

import numpy as np

from fewface.errors import InputError, suggest
from fewface.kernels.jit import frozen, in_threads
from fewface.search.kernels import LARGEST, fill_distances

Metric = Literal["chi2", "cosine"]

_FAINTEST = 1e-7  # the kernel's products underflow for differences a thousand times smaller


def prepare(X: Any, metric: Metric) -> np.ndarray:
    """Check rows and give them as the kernels take them: float32, and of unit length for the cosine."""
    if metric not in get_args(Metric):
        raise InputError(f"There is no metric {metric!r}. {suggest(metric, get_args(Metric))}")
    rows = frozen(X)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise InputError(f"Expected a 2-D array with a row of features an image, not shape {rows.shape}.")
    low, high = rows.min(initial=0), rows.max(initial=0)
    if not (np.isfinite(low) and np.isfinite(high)):
        raise InputError("The features contain NaN or infinity. Remove or mend those rows.")
    if metric == "cosine":
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))[:, None]
        return frozen(np.divide(rows, lengths, out=np.zeros_like(rows), where=lengths > 0))
    if low < 0:
        raise InputError(
            "Negative values in data: χ² compares histograms. For signed features, use metric='cosine' with "
            "ChiSquareIndex, BruteForceClassifier, DMLANNClassifier or DEMClassifier."
        )
    if high > LARGEST or 0 < high < _FAINTEST:
        raise InputError(
            f"The largest feature is {high:.3g}, and χ² in float32 needs it between {_FAINTEST:g} and "
            f"{LARGEST:.0e}. Multiply all features by one constant."
        )
    return rows


def pairwise(A: np.ndarray, B: np.ndarray, metric: Metric) -> np.ndarray:
    """Give the distance from every prepared row of `A` to every prepared row of `B`."""
    out = np.empty((len(A), len(B)), np.float32)
    in_threads(lambda rows: fill_distances(A[rows], B, metric == "cosine", out[rows]), len(A), B.size)
    return out
