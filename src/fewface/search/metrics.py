"""The χ² and cosine metrics: checking feature vectors for them, and computing all pairwise distances."""

from typing import Any, Literal, get_args

import numpy as np

from fewface.errors import InputError, suggest
from fewface.kernels.jit import as_read_only, run_in_threads
from fewface.search.kernels import MAX_FEATURE, fill_distances

Metric = Literal["chi2", "cosine"]

# For χ², the largest feature must reach this. The kernel's float32 products underflow for differences that
# are a thousand times smaller.
_MIN_PEAK_FEATURE = 1e-7


def prepare_rows(X: Any, metric: Metric) -> np.ndarray:
    """Return the rows of `X` as the kernels take them: read-only float32, and of unit length for the cosine.

    Raise `InputError` if `metric` cannot compare them. These are the *prepared* rows of other docstrings.
    """
    if metric not in get_args(Metric):
        raise InputError(f"There is no metric {metric!r}. {suggest(metric, get_args(Metric))}")
    rows = as_read_only(X)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise InputError(f"Expected a 2-D array with one feature vector per row, not shape {rows.shape}.")
    low, high = rows.min(initial=0), rows.max(initial=0)
    if not (np.isfinite(low) and np.isfinite(high)):
        raise InputError("The features contain NaN or infinity. Remove or fix those rows.")
    if metric == "cosine":
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))[:, None]
        return as_read_only(np.divide(rows, lengths, out=np.zeros_like(rows), where=lengths > 0))
    if low < 0:
        raise InputError(
            "Negative values in data: χ² compares histograms. For signed features, use metric='cosine' with "
            "ChiSquareIndex, BruteForceClassifier, DMLANNClassifier or DEMClassifier."
        )
    if high > MAX_FEATURE or 0 < high < _MIN_PEAK_FEATURE:
        raise InputError(
            f"The largest feature is {high:.3g}, and χ² in float32 needs it between {_MIN_PEAK_FEATURE:g} "
            f"and {MAX_FEATURE:.0e}. Multiply all features by one constant."
        )
    return rows


def distances_between(A: np.ndarray, B: np.ndarray, metric: Metric) -> np.ndarray:
    """Return the float32 distances between the prepared rows of `A` and `B`, in shape (len(A), len(B))."""
    out = np.empty((len(A), len(B)), np.float32)
    run_in_threads(lambda rows: fill_distances(A[rows], B, metric == "cosine", out[rows]), len(A), B.size)
    return out
