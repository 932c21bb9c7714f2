"""Intervals and tests for identification, which treat the person, not the probe, as the independent unit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

CONFIDENCE = 0.95  # The level of the intervals.
ALPHA = 0.05  # A corrected p-value under this is significant.
N_FLIPS = 19_999  # The random sign flips of a paired test. The least p-value is then 1 / 20,000.


class Estimate(NamedTuple):
    """A measured value, and the ends of its confidence interval."""

    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    """How much more accurate one method is than another, and the corrected p-value."""

    difference: float
    p: float

    @property
    def sign(self) -> int:
        """Return 1 or -1 for a significant difference, and otherwise 0."""
        return int(np.sign(self.difference)) if self.p < ALPHA else 0


def accuracy_interval(
    correct: NDArray[np.bool_], person: NDArray[np.int64], n_distinct: int
) -> tuple[float, float]:
    """Return a 95% interval for the mean of `correct`, which like `person` has an entry for each probe.

    `n_distinct` counts the different photos. It caps the effective sample size, since repeats reuse photos.
    """
    _, group = np.unique(person, return_inverse=True)
    low, high = accuracy_bounds(np.bincount(group, correct), np.bincount(group), n_distinct)
    return float(low), float(high)


def accuracy_bounds(
    hits: NDArray[Any], counts: NDArray[Any], n_distinct: ArrayLike
) -> tuple[NDArray[Any], ...]:
    """Return the ends of `accuracy_interval`, from each person's hits and probes along the last axis."""
    return _lower_bound(hits, counts, n_distinct), 1 - _lower_bound(counts - hits, counts, n_distinct)


def _lower_bound(hits: NDArray[Any], counts: NDArray[Any], n_distinct: ArrayLike) -> NDArray[Any]:
    """Return the lower quantile of the Bayesian bootstrap over people, with one more person who always fails.

    By luck a sample may hold no such person, and then shows no variance to warn of them. The quantile is
    that of the beta distribution with the bootstrap's mean and variance. With one probe per person it is
    Clopper and Pearson's bound.
    """
    n_probes = counts.sum(axis=-1)
    n_added = (counts**2).sum(axis=-1) / n_probes  # The added person has as many as a typical probe's person.
    total = n_probes + n_added
    mean = hits.sum(axis=-1) / total
    effective_people = total / n_added
    squares = ((hits - mean[..., None] * counts) ** 2).sum(axis=-1) + (mean * n_added) ** 2
    variance = squares / total**2 * effective_people / (effective_people + 1)
    size = np.minimum(mean * (1 - mean) / np.where(mean > 0, variance, 1) - 1, np.add(n_distinct, 1))
    return np.where(mean > 0, special.betaincinv(size * mean, size * (1 - mean), (1 - CONFIDENCE) / 2), 0)


def sign_flip_tests(
    differences: NDArray[np.floating], person: NDArray[np.int64], seed: int
) -> NDArray[np.float64]:
    """Return a two-sided p-value for each row of per-probe differences between two methods.

    Under the null hypothesis, each person's total difference is as likely to have either sign.
    """
    _, group = np.unique(person, return_inverse=True)
    totals = np.array([np.bincount(group, row) for row in differences])
    rng = np.random.default_rng(seed)
    observed = np.abs(totals.sum(axis=1, keepdims=True))
    n_as_extreme = np.ones(len(totals))  # The observed signs count as one draw.
    for block in np.array_split(np.arange(N_FLIPS), 10):
        signs = rng.choice([-1.0, 1.0], (totals.shape[1], len(block)))
        n_as_extreme += (np.abs(totals @ signs) >= observed - 1e-9).sum(axis=1)
    return n_as_extreme / (N_FLIPS + 1)


def holm_correction(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a family of p-values, corrected for multiple comparisons by Holm's method.

    >>> holm_correction(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)
