"""Joining the verdicts of patches into one score a person."""

from typing import Literal

import numpy as np

Fusion = Literal["vote", "sum", "inverse-sum", "best"]


def fuse(residuals: np.ndarray, fusion: Fusion) -> np.ndarray:
    """Turn positive residuals ``(n_patches, n_probes, n_people)`` into scores, of which higher is better.

    A patch whose residuals are infinite abstains, and a probe with no other patch scores 0 for everyone.
    Equal votes go to the person with the smaller sum of residuals.

    >>> residuals = np.array([[[1.0, 2.0]], [[1.0, 2.0]], [[8.0, 0.5]]])
    >>> [int(fuse(residuals, fusion).argmax()) for fusion in ("vote", "sum", "inverse-sum", "best")]
    [0, 1, 1, 1]
    """
    if fusion == "best":
        return 1 / residuals.min(axis=0)
    if fusion == "inverse-sum":
        return (1 / residuals).mean(axis=0)
    voting = np.isfinite(residuals[:, :, :1])
    voters = voting.sum(axis=0)
    total = residuals.sum(axis=0, where=voting)
    mean = np.divide(total, voters, out=np.full_like(total, np.inf), where=voters > 0)
    if fusion == "sum":
        return 1 / mean
    votes = (voting & (residuals == residuals.min(axis=2, keepdims=True))).sum(axis=0)
    return (votes + 1 / (1 + mean)) / (len(residuals) + 1)
