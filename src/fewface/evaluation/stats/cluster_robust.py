"""Intervals and tests for verification, where two pairs are independent only if they share no person.

The variance of a sum over pairs is the sum of the products of every two residuals whose pairs share a
person. This cluster-robust variance is known as *dyadic*-robust: a dyad is two people with all their impostor
pairs, or one person with all their genuine pairs.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fewface.evaluation.stats.by_person import ALPHA, CONFIDENCE, Comparison, Estimate


class VarianceEstimate(NamedTuple):
    """A variance, and the degrees of freedom with which it is estimated."""

    variance: float
    degrees_of_freedom: float  # They are few if a few people account for most of the residuals.


class ClusterRobustVariance:
    """Variances, intervals and tests for one list of pairs. `people` has their people, as (pairs, 2)."""

    n_people: int
    n_pairs_of_people: int  # The different pairs of two people, however many pairs of photos each has.

    def __init__(self, people: NDArray[np.int64]) -> None:
        everyone, numbers = np.unique(people, return_inverse=True)
        low, high = np.sort(numbers.reshape(-1, 2), axis=1).T
        dyads, self._dyad_of_pair = np.unique(low * len(everyone) + high, return_inverse=True)
        self._first_person, self._second_person = np.divmod(dyads, max(len(everyone), 1))
        self._is_two_people = self._first_person != self._second_person
        self.n_people = len(everyone)
        self.n_pairs_of_people = int(self._is_two_people.sum())

    def variance_of_sum(self, residuals: NDArray[np.floating]) -> VarianceEstimate:
        """Return the variance of the sum of the pairs' residuals, and at least that of independent dyads."""
        n = self.n_people
        dyad_sums = np.bincount(self._dyad_of_pair, residuals)
        person_sums = np.bincount(self._first_person, dyad_sums, n)
        person_sums += np.bincount(self._second_person, dyad_sums * self._is_two_people, n)
        squares = person_sums**2
        # A dyad of two people is in the sums of both, so its square is taken off once.
        variance = max(squares.sum() - (dyad_sums[self._is_two_people] ** 2).sum(), (dyad_sums**2).sum())
        if not squares.any():
            return VarianceEstimate(variance, 1)
        effective_people = np.sqrt(squares).sum() ** 2 / squares.sum() * min(variance / squares.sum(), 1)
        return VarianceEstimate(variance * n / max(n - 2, 1), max(effective_people - 1, 1))

    def estimate(
        self,
        value: float,
        residuals: NDArray[np.floating],
        weights: NDArray[np.floating],
        confidence: float = CONFIDENCE,
    ) -> Estimate:
        """Return a share with its interval. Its error is the sum of `residuals`, one for each pair.

        A pair's weight is the most by which it can move the share. Each bound is a beta quantile, after
        adding one more dyad that always counts against it, since by luck a sample may hold none. For
        independent pairs that is close to Clopper and Pearson's interval. The bound on the logit scale is
        used instead where it is wider, as it is when a few people cause most errors.
        """
        tail = (1 - confidence) / 2
        dyad_weights = np.bincount(self._dyad_of_pair, weights)
        added_weight = (dyad_weights**3).sum() / (dyad_weights**2).sum()
        t_over_z = special.stdtrit(max(self.n_people - 1, 1), tail) / special.ndtri(tail)
        variance = self.variance_of_sum(residuals).variance * t_over_z**2
        low = _lower_bound(value, variance, added_weight, tail)
        high = 1 - _lower_bound(1 - value, variance, added_weight, tail)
        return Estimate(float(value), low, high)

    def share(self, hits: NDArray[Any], among: NDArray[np.bool_], confidence: float = CONFIDENCE) -> Estimate:
        """Return the share of `hits` among some pairs, with its interval."""
        value = hits[among].mean()
        weights = among / among.sum()
        return self.estimate(value, weights * (hits - value), weights, confidence)

    def test_difference(
        self, difference: float, residuals: NDArray[np.floating], extra_variance: float = 0
    ) -> Comparison:
        """Return Student's two-sided test and interval for a difference with these per-pair residuals."""
        variance, degrees_of_freedom = self.variance_of_sum(residuals)
        error = math.sqrt(variance + extra_variance)
        margin = error * float(special.stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2))
        if abs(difference) < 1e-12:
            p = 1.0
        elif error < 1e-12:  # Everyone shows the same difference, so only a sign test is possible.
            p = min(2.0 ** (1 - self.n_people // 2), 1)
            margin = 0 if p < ALPHA else math.inf
        else:
            p = float(2 * special.stdtr(degrees_of_freedom, -abs(difference) / error))
        return Comparison(difference, p, max(difference - margin, -1), min(difference + margin, 1))


def _lower_bound(share: float, variance: float, added_weight: float, tail: float) -> float:
    """Return the lower of a share's beta bound, with one more dyad that always fails, and its logit bound."""
    if share < 1e-12:
        return 0
    total_weight = 1 + added_weight
    mean = min(share, 1) / total_weight
    beta_variance = (variance + (mean * added_weight) ** 2 / total_weight) / total_weight**2
    size = max(mean * (1 - mean) / beta_variance - 1, 1)
    bound = special.betaincinv(size * mean, size * (1 - mean), tail)
    if share < 1 - 1e-12:
        logit_step = special.ndtri(tail) * np.sqrt(variance) / max(share * (1 - share), 1e-12)
        bound = min(bound, special.expit(special.logit(share) + logit_step))
    return float(bound)
