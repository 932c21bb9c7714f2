"""The χ² distance between histograms."""

import numpy as np
from numpy.typing import ArrayLike

from fewface.errors import InputError
from fewface.search.metrics import distances_between, prepare_rows


def chi2_distances(A: ArrayLike, B: ArrayLike) -> np.ndarray:
    """Compute ``ρ(a, b) = (1/d) Σ (aᵢ − bᵢ)² / (aᵢ + bᵢ)`` for all pairs of rows. An empty bin adds 0.

    Parameters
    ----------
    A : array of shape (m, d)
    B : array of shape (n, d)
        Non-negative features.

    Returns
    -------
    float32 array of shape (m, n)

    Examples
    --------
    >>> chi2_distances([[1, 0, 0, 3]], [[1, 0, 0, 3], [0, 0, 1, 1]])
    array([[0.  , 0.75]], dtype=float32)
    """
    a, b = prepare_rows(A, "chi2"), prepare_rows(B, "chi2")
    if a.shape[1] != b.shape[1]:
        raise InputError(f"A has {a.shape[1]} features and B has {b.shape[1]}. Extract both in the same way.")
    return distances_between(a, b, "chi2")
