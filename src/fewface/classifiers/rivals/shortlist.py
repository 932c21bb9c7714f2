"""Shortlisting the likeliest people for each probe, and coding the probe over their samples alone."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.linalg.lapack import dposv

from fewface.param_validation import ParameterError

Share = Annotated[float, Field(gt=0, le=1, strict=True)]


def shortlist(scores: np.ndarray, share: float, min_people: int = 2) -> np.ndarray:
    """Return a mask ``(n_probes, n_people)`` of the best-scoring `share` of the people for each probe.

    Their number is rounded up, and is at least `min_people`. Of equal scores, the first is preferred.

    >>> shortlist(np.array([[1, 7, 3, 3]]), 0.5).tolist()
    [[False, True, True, False]]
    """
    ranks = np.argsort(-scores, axis=1, kind="stable").argsort(axis=1)
    return ranks < max(min_people, math.ceil(round(share * scores.shape[1], 9)))


def encode_among(atoms: np.ndarray, probes: np.ndarray, allowed: np.ndarray, ridge: float) -> np.ndarray:
    """Return each probe's ridge code ``(DᵀD + λI)⁻¹Dᵀy`` over only the atoms that are allowed for it.

    `allowed` is a mask ``(n_probes, n_atoms)``. The other atoms get the coefficient 0.

    >>> encode_among(np.eye(2), np.ones((1, 2)), np.array([[False, True]]), ridge=1).round(9).tolist()
    [[0.0, 0.5]]
    """
    codes = np.zeros(allowed.shape)
    for code, probe, mask in zip(codes, probes, allowed, strict=True):
        kept = atoms[mask]
        if len(kept) <= len(probe):
            code[mask] = _solve_ridge(kept @ kept.T, kept @ probe, ridge)
        else:  # The equivalent form Dᵀ(DDᵀ + λI)⁻¹y has the smaller system.
            code[mask] = kept @ _solve_ridge(kept.T @ kept, probe, ridge)
    return codes


def _solve_ridge(gram: np.ndarray, target: np.ndarray, ridge: float) -> np.ndarray:
    """Return the solution of ``(gram + ridge·I) x = target`` by Cholesky's method. This overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += ridge
    _, solution, failed = dposv(gram.T, target, lower=True, overwrite_a=True)
    if failed:
        raise ParameterError("ridge", f"{ridge!r} is too small for images that are so alike. Raise it.")
    return solution
