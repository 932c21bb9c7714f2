"""Intervals and tests for pairs, where two pairs are independent only if they share no person.

A dyad is two people, or one person twice, with all their pairs of photos. The variance of a sum over pairs
is the sum of the products of every two residuals whose pairs share a person: the dyadic-robust variance.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fewface.evaluation.stats.by_person import CONFIDENCE, Estimate


class Spread(NamedTuple):
    variance: float
    freedom: float  # few people who differ leave few degrees of it


class Dyads:
    """`people` has the two people of each pair."""

    def __init__(self, people: NDArray[np.int64]) -> None:
        everyone, numbers = np.unique(people, return_inverse=True)
        low, high = np.sort(numbers.reshape(-1, 2), axis=1).T
        codes, self._of_pair = np.unique(low * len(everyone) + high, return_inverse=True)
        self._low, self._high = np.divmod(codes, max(len(everyone), 1))
        self._two = self._low != self._high
        self.n_people, self.n_impostors = len(everyone), int(self._two.sum())

    def spread(self, residuals: NDArray[np.floating]) -> Spread:
        """That of the sum of some `residuals`. It is never less than if the dyads were independent."""
        dyads, n = np.bincount(self._of_pair, residuals), self.n_people
        squares = (np.bincount(self._low, dyads, n) + np.bincount(self._high, dyads * self._two, n)) ** 2
        variance = max(squares.sum() - (dyads[self._two] ** 2).sum(), (dyads**2).sum())
        if not squares.any():
            return Spread(variance, 1)
        taking_part = np.sqrt(squares).sum() ** 2 / squares.sum() * min(variance / squares.sum(), 1)
        return Spread(variance * n / max(n - 2, 1), max(taking_part - 1, 1))

    def estimate(
        self,
        value: float,
        residuals: NDArray[np.floating],
        weights: NDArray[np.floating],
        confidence: float = CONFIDENCE,
    ) -> Estimate:
        """An interval for a share whose error is the sum of `residuals`. A pair can move it by its weight.

        Each bound is a beta quantile, after adding one more dyad that always goes against it: a sample may
        hold none by luck. For independent pairs that is close to Clopper and Pearson's interval. Where
        the interval on the logit scale reaches further, as when a few people cause most errors, that counts.
        """
        tail, sizes = (1 - confidence) / 2, np.bincount(self._of_pair, weights)
        added = (sizes**3).sum() / (sizes**2).sum()
        widening = special.stdtrit(max(self.n_people - 1, 1), tail) / special.ndtri(tail)
        variance = self.spread(residuals).variance * widening**2

        def lower(share: float) -> float:
            if share < 1e-12:
                return 0
            mean = min(share, 1) / (1 + added)
            own = (variance + (mean * added) ** 2 / (1 + added)) / (1 + added) ** 2
            size = max(mean * (1 - mean) / own - 1, 1)
            beta = special.betaincinv(size * mean, size * (1 - mean), tail)
            step = special.ndtri(tail) * np.sqrt(variance) / max(share * (1 - share), 1e-12)
            return float(min(beta, special.expit(special.logit(share) + step)) if share < 1 - 1e-12 else beta)

        return Estimate(float(value), lower(value), 1 - lower(1 - value))

    def share(self, hits: NDArray[Any], among: NDArray[np.bool_], confidence: float = CONFIDENCE) -> Estimate:
        """The share of `hits` among some pairs."""
        value, weights = hits[among].mean(), among / among.sum()
        return self.estimate(value, weights * (hits - value), weights, confidence)

    def test(self, difference: float, residuals: NDArray[np.floating], further: float = 0) -> float:
        """Student's two-sided p of a difference with these `residuals`, and a `further` variance."""
        variance, freedom = self.spread(residuals)
        variance += further
        if abs(difference) < 1e-12:
            return 1
        if variance < 1e-24:  # everyone differs alike, so only their signs can tell
            return 2.0 ** (1 - self.n_people // 2) if self.n_people > 1 else 1
        return float(2 * special.stdtr(freedom, -abs(difference) / np.sqrt(variance)))
