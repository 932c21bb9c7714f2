"""Intervals and tests for identification, which treat the person, not the probe, as the independent unit."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

CONFIDENCE = 0.95  # The level of the intervals.
ALPHA = 0.05  # A corrected p-value under this is significant.
N_FLIPS = 19_999  # The random sign flips of a paired test. The least p-value is then 1 / 20,000.
MIN_FLIPS_PER_TEST = 40  # A large family gets more flips, so that its least corrected p is still under ALPHA.


class Estimate(NamedTuple):
    """A measured value, and the ends of its confidence interval."""

    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    """How much more accurate one method is than another, and the corrected p-value."""

    difference: float
    p: float
    low: float  # The ends of the difference's 95% interval, which is not corrected for other comparisons.
    high: float
    p_is_bound: bool = False  # Whether `p` is the least that the random flips can give.

    def swapped(self) -> "Comparison":
        """Return the comparison of the same two methods in the other order."""
        return self._replace(difference=-self.difference, low=-self.high, high=-self.low)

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
) -> list[Comparison]:
    """Return an uncorrected two-sided test of each row of per-probe differences between two methods.

    Under the null hypothesis, each person's total difference is as likely to have either sign. The interval
    holds every difference that the test would not reject, so it leaves out 0 exactly if p is under `ALPHA`.
    A flip divides the people in two, and is as extreme as the data for any difference between the two parts'
    means.
    """
    _, group = np.unique(person, return_inverse=True)
    totals, counts = np.array([np.bincount(group, row) for row in differences]), np.bincount(group)
    n_flips = max(N_FLIPS, MIN_FLIPS_PER_TEST * len(totals))
    n_tail = math.ceil(ALPHA * (n_flips + 1)) - 1
    rng = np.random.default_rng(seed)
    n_as_extreme = np.ones(len(totals))  # The observed signs count as one draw.
    tails = np.empty((2, len(totals), 0))  # The `n_tail` least lower means, and negated upper means, so far.
    for block in np.array_split(np.arange(n_flips), 10):
        lower, upper = _means_of_parts(totals, counts, rng.choice([0.0, 1.0], (len(counts), len(block))))
        n_as_extreme += ((lower <= 0) & (upper >= 0)).sum(axis=1)
        tails = np.partition(np.concatenate([tails, [lower, -upper]], axis=2), n_tail - 1)[..., :n_tail]
    low, negated_high = tails.max(axis=2)
    columns = differences.mean(axis=1), n_as_extreme / (n_flips + 1), low, -negated_high, n_as_extreme == 1
    return list(map(Comparison, *(column.tolist() for column in columns)))


def _means_of_parts(
    totals: NDArray[Any], counts: NDArray[Any], in_first: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the lower and the upper of two parts' mean differences, each as (tests, flips).

    `in_first` is (people, flips), and 1 for the people of the first part. If a part is empty, they are -1 and
    1.
    """
    first_total, n_first = totals @ in_first, counts @ in_first
    second_total, n_second = totals.sum(axis=1, keepdims=True) - first_total, counts.sum() - n_first
    first = (first_total / np.maximum(n_first, 1)).round(12)  # Rounding errors must not break a tie with 0.
    second = (second_total / np.maximum(n_second, 1)).round(12)
    undivided = n_first * n_second == 0
    first[:, undivided], second[:, undivided] = -1, 1
    return np.minimum(first, second), np.maximum(first, second)


def correct_family(tests: list[Comparison]) -> list[Comparison]:
    """Return some tests with Holm's correction. A p-value that it raises to a bound is a bound too."""
    corrected = holm_correction(np.array([test.p for test in tests])).tolist()
    bounds = {p for test, p in zip(tests, corrected, strict=True) if test.p_is_bound}
    return [test._replace(p=p, p_is_bound=p in bounds) for test, p in zip(tests, corrected, strict=True)]


def holm_correction(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a family of p-values, corrected for multiple comparisons by Holm's method.

    >>> holm_correction(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)
