"""Combining the residuals of a probe's patches into one score per person (step 9 of Algorithm 1)."""

from typing import Literal

import numpy as np

PatchFusion = Literal["vote", "sum", "inverse-sum", "best"]
"""How patches are combined. Only "vote" and "sum" are from the paper: its "mode and sum rule"."""


def fuse_residuals(residuals: np.ndarray, fusion: PatchFusion) -> np.ndarray:
    """Turn positive residuals ``(n_patches, n_probes, n_people)`` into scores ``(n_probes, n_people)``.

    A patch whose residuals are infinite abstains. If all of a probe's patches do, everyone scores 0.
    A tied vote goes to the person with the smaller sum of residuals.

    >>> residuals = np.array([[[1.0, 2.0]], [[1.0, 2.0]], [[8.0, 0.5]]])
    >>> [int(fuse_residuals(residuals, rule).argmax()) for rule in ("vote", "sum", "inverse-sum", "best")]
    [0, 1, 1, 1]
    """
    if fusion == "best":
        return 1 / residuals.min(axis=0)
    if fusion == "inverse-sum":
        return (1 / residuals).mean(axis=0)
    is_voting = np.isfinite(residuals[:, :, :1])
    n_voting = is_voting.sum(axis=0)
    total = residuals.sum(axis=0, where=is_voting)
    mean_residual = np.divide(total, n_voting, out=np.full_like(total, np.inf), where=n_voting > 0)
    if fusion == "sum":
        return 1 / mean_residual
    votes = (is_voting & (residuals == residuals.min(axis=2, keepdims=True))).sum(axis=0)
    tie_breaker = 1 / (1 + mean_residual)  # It is less than one vote.
    return (votes + tie_breaker) / (len(residuals) + 1)
