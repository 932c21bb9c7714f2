"""Coding each probe again, over the people who are still in the running for it."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.linalg.lapack import dposv

from fewface.param_validation import ParameterError

Share = Annotated[float, Field(gt=0, le=1, strict=True)]


def shortlist(scores: np.ndarray, share: float, least: int = 2) -> np.ndarray:
    """Mark for each probe the best-scoring share of the people, rounded up, and at least `least` of them.

    >>> shortlist(np.array([[1, 7, 3, 3]]), 0.5).tolist()
    [[False, True, True, False]]
    """
    ranks = np.argsort(-scores, axis=1, kind="stable").argsort(axis=1)
    return ranks < max(least, math.ceil(round(share * scores.shape[1], 9)))


def encode_among(atoms: np.ndarray, probes: np.ndarray, allowed: np.ndarray, ridge: float) -> np.ndarray:
    """Give each probe its code ``(DᵀD + λI)⁻¹Dᵀy`` over the atoms that its row of `allowed` marks.

    >>> encode_among(np.eye(2), np.ones((1, 2)), np.array([[False, True]]), ridge=1).round(9).tolist()
    [[0.0, 0.5]]
    """
    codes = np.zeros(allowed.shape)
    for code, probe, own in zip(codes, probes, allowed, strict=True):
        kept = atoms[own]
        few = len(kept) <= len(probe)  # else the same code, Dᵀ(DDᵀ + λI)⁻¹y, has the smaller system
        system = kept @ kept.T if few else kept.T @ kept
        system.flat[:: len(system) + 1] += ridge
        _, solution, failed = dposv(system.T, kept @ probe if few else probe, lower=True, overwrite_a=True)
        if failed:
            raise ParameterError("ridge", f"{ridge!r} is too small for images that are so alike. Raise it.")
        code[own] = solution if few else kept @ solution
    return codes
