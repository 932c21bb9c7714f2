"""Intervals and tests that treat the person, not the probe, as the independent unit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

CONFIDENCE = 0.95
ALPHA = 0.05
N_FLIPS = 19_999


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    """How much more accurate one method is than another, and the corrected p-value."""

    difference: float
    p: float

    @property
    def sign(self) -> int:
        """1 or -1 for a significant difference, otherwise 0."""
        return int(np.sign(self.difference)) if self.p < ALPHA else 0


def interval(correct: NDArray[np.bool_], person: NDArray[np.int64], n_distinct: int) -> tuple[float, float]:
    """A 95% interval for an accuracy. `n_distinct` counts the different images, since repeats reuse them."""
    _, group = np.unique(person, return_inverse=True)
    low, high = bounds(np.bincount(group, correct), np.bincount(group), n_distinct)
    return float(low), float(high)


def bounds(hits: NDArray[Any], counts: NDArray[Any], n_distinct: ArrayLike) -> tuple[NDArray[Any], ...]:
    """`interval`, from each person's hits and probes along the last axis."""
    return _lower_bound(hits, counts, n_distinct), 1 - _lower_bound(counts - hits, counts, n_distinct)


def _lower_bound(hits: NDArray[Any], counts: NDArray[Any], n_distinct: ArrayLike) -> NDArray[Any]:
    """A quantile of the Bayesian bootstrap over people, with one more person who always fails.

    A sample may hold no such person by luck, and then shows no variance to warn of them. The quantile is
    that of the beta distribution with the bootstrap's mean and variance, and with one probe a person it is
    Clopper and Pearson's bound.
    """
    probes = counts.sum(axis=-1)
    added = (counts**2).sum(axis=-1) / probes  # the probes of a typical probe's person
    total = probes + added
    mean, people = hits.sum(axis=-1) / total, total / added
    squares = ((hits - mean[..., None] * counts) ** 2).sum(axis=-1) + (mean * added) ** 2
    variance = squares / total**2 * people / (people + 1)
    size = np.minimum(mean * (1 - mean) / np.where(mean > 0, variance, 1) - 1, np.add(n_distinct, 1))
    return np.where(mean > 0, special.betaincinv(size * mean, size * (1 - mean), (1 - CONFIDENCE) / 2), 0)


def paired_tests(
    differences: NDArray[np.floating], person: NDArray[np.int64], seed: int
) -> NDArray[np.float64]:
    """Two-sided p-values, one for each row of per-probe differences between two methods.

    Under the null hypothesis, each person's total difference is as likely to have either sign.
    """
    _, group = np.unique(person, return_inverse=True)
    totals = np.array([np.bincount(group, row) for row in differences])
    rng = np.random.default_rng(seed)
    observed = np.abs(totals.sum(axis=1, keepdims=True))
    extreme = np.ones(len(totals))
    for block in np.array_split(np.arange(N_FLIPS), 10):
        signs = rng.choice([-1.0, 1.0], (totals.shape[1], len(block)))
        extreme += (np.abs(totals @ signs) >= observed - 1e-9).sum(axis=1)
    return extreme / (N_FLIPS + 1)


def holm(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Correct a family of p-values for multiple comparisons.

    >>> holm(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)
