"""Putting the scores of any method on one scale, so that the members of a fusion can be compared.

A score first becomes a `Closeness`, on which impostor scores are roughly normal. It then becomes a
*surprisal*: ``-log`` of how often an impostor would score as high.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp, stdtr

_N_RUNNERS_UP = 20  # A probe's impostor distribution is estimated from at most this many of its scores.
# The logarithm's pole lies beyond a perfect match, by this share of the gap from a runner-up to that match.
_POLE_MARGIN = 0.1
_MIN_CLOSENESS = -600  # It keeps an exponential within float64.
_TINY = 1e-300  # It keeps probabilities and surprisals above 0.


class Closeness(NamedTuple):
    """A scale on which a score becomes ``-log`` of its distance from a little beyond a perfect match.

    Scores that have an upper limit, such as cosines, crowd below it. On this scale, impostor scores are
    roughly normal. The scale is nearly linear around `base`, and continues linearly past a perfect match.

    >>> closeness = Closeness.from_self_scores(np.array([[1, 0.9, 0.8]]))
    >>> closeness(np.array([0.8, 0.9, 1, 2])).round(1).tolist()
    [-0.6, 0.0, 2.4, 102.4]
    >>> closeness.score(closeness(np.array([0.8, 2]))).round(6).tolist()
    [0.8, 2.0]
    """

    base: float  # The score whose closeness is 0.
    span: float  # The distance from `base` to the logarithm's pole, in the method's units.

    @classmethod
    def from_self_scores(cls, scores: np.ndarray) -> Self:
        """Return a method's scale, given the scores ``(n_probes, n_people)`` of gallery rows used as probes.

        Their median best score counts as a perfect match, and their median runner-up is the `base`.
        """
        runner_up, perfect = np.median(np.sort(scores, axis=1)[:, -2:], axis=0)
        span = (1 + _POLE_MARGIN) * (perfect - runner_up)
        return cls(runner_up, span if span != 0 else 1)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return the closeness of each score."""
        position = (scores - self.base) / self.span
        perfect = 1 / (1 + _POLE_MARGIN)  # The position of a perfect match.
        return -np.log1p(-np.minimum(position, perfect)) + (position - perfect).clip(0) / (1 - perfect)

    def score(self, closeness: np.ndarray) -> np.ndarray:
        """Return the score that has each closeness. This is the inverse of calling the scale."""
        perfect = np.log1p(1 / _POLE_MARGIN)  # The closeness of a perfect match.
        position = -np.expm1(-closeness.clip(_MIN_CLOSENESS, perfect))
        overshoot = (closeness - perfect).clip(0) * np.exp(-perfect)
        return self.base + self.span * (position + overshoot)


def fit_normal_to_highest(highest: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Estimate a normal distribution's mean and standard deviation from the `highest` of `n` values.

    They must be in descending order along the last axis, and are regressed on their expected values.

    >>> values = np.sort(np.random.default_rng(0).normal(5, 2, 10_000))[::-1]
    >>> np.round(fit_normal_to_highest(values[:2000], 10_000)).tolist()
    [5.0, 2.0]
    """
    # This is Blom's approximation of the order statistics of a standard normal distribution.
    expected = -ndtri((np.arange(highest.shape[-1]) + 0.625) / (n + 0.25))
    centred = expected - expected.mean()
    deviation = highest @ centred / (centred @ centred)
    return highest.mean(axis=-1) - deviation * expected.mean(), deviation.clip(1e-12)


class NormalImpostorModel(NamedTuple):
    """The distribution of a method's impostor scores over all probes, as a normal one in `closeness`."""

    closeness: Closeness
    mean: float
    deviation: float

    @classmethod
    def fit(cls, closeness: Closeness, impostor_scores: np.ndarray) -> Self:
        """Fit the distribution to the upper half of a flat array of impostor scores."""
        descending = np.sort(closeness(impostor_scores))[::-1]
        mean, deviation = fit_normal_to_highest(descending[: len(descending) // 2], len(descending))
        return cls(closeness, float(mean), float(deviation))

    def surprisal(self, scores: np.ndarray) -> np.ndarray:
        """Return ``-log`` of the share of impostor scores that exceed each score."""
        return -log_ndtr((self.mean - self.closeness(scores)) / self.deviation)

    def score(self, surprisal: np.ndarray) -> np.ndarray:
        """Return the score that has each surprisal. This is the inverse of `surprisal`."""
        return self.closeness.score(self.mean - self.deviation * ndtri_exp(-surprisal.clip(_TINY)))


def surprisal_from_runners_up(closeness: np.ndarray) -> np.ndarray:
    """Return ``-log`` of how many of the gallery's people would reach each closeness by chance.

    `closeness` is ``(n_probes, n_people)``, with at least four people. Each probe's impostor distribution is
    estimated from its runners-up alone. They are few, so the tail is that of Student's t.

    >>> (surprisal_from_runners_up(np.array([[9.0, 1, 0, -1, 0.5, -0.5]])) > 4).tolist()
    [[True, False, False, False, False, False]]
    """
    n_people = closeness.shape[1]
    runners_up = -np.sort(-closeness, axis=1)[:, 1 : _N_RUNNERS_UP + 1]
    n_runners_up = runners_up.shape[1]
    mean, deviation = fit_normal_to_highest(runners_up, n_people - 1)
    t_statistic = (closeness - mean[:, None]) / (deviation[:, None] * np.sqrt(1 + 1 / n_runners_up))
    return -np.log(n_people * stdtr(n_runners_up - 2, -t_statistic).clip(_TINY))
