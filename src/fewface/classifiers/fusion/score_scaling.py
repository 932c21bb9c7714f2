"""Putting the scores of any method on one scale: how seldom another person would score as high."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp, stdtr

RIVALS = 20  # a probe's runners-up, from whom its chance scores are judged
_MARGIN = 0.1  # of the way from a runner-up to a perfect match, added beyond it
_TINY = 1e-300


class Closeness(NamedTuple):
    """``-log`` of a score's distance from a perfect match.

    Scores that have a limit, as a cosine has, crowd below it. On this scale other people's are about normal.
    Far from the limit it is linear, and it goes on linearly past it.

    >>> closeness = Closeness.of(np.array([[1, 0.9, 0.8]]))
    >>> closeness(np.array([0.8, 0.9, 1, 2])).round(1).tolist()
    [-0.6, 0.0, 2.4, 102.4]
    >>> closeness.score(closeness(np.array([0.8, 2]))).round(6).tolist()
    [0.8, 2.0]
    """

    base: float
    span: float

    @classmethod
    def of(cls, own: np.ndarray) -> Self:
        """`own` are the scores of some gallery rows as probes."""
        base, perfect = np.median(np.sort(own, axis=1)[:, -2:], axis=0)
        return cls(base, (1 + _MARGIN) * (perfect - base) or 1)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        share, end = (scores - self.base) / self.span, 1 / (1 + _MARGIN)
        return -np.log1p(-np.minimum(share, end)) + (share - end).clip(0) / (1 - end)

    def score(self, closeness: np.ndarray) -> np.ndarray:
        last = np.log1p(1 / _MARGIN)
        share = -np.expm1(-closeness.clip(-600, last)) + (closeness - last).clip(0) * np.exp(-last)
        return self.base + self.span * share


def normal_through(highest: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of a normal distribution, from the `highest` of `n` values in falling order.

    >>> values = np.sort(np.random.default_rng(0).normal(5, 2, 10_000))[::-1]
    >>> np.round(normal_through(values[:2000], 10_000)).tolist()
    [5.0, 2.0]
    """
    expected = -ndtri((np.arange(highest.shape[-1]) + 0.625) / (n + 0.25))  # Blom's order statistics
    centred = expected - expected.mean()
    deviation = highest @ centred / (centred @ centred)
    return highest.mean(axis=-1) - deviation * expected.mean(), deviation.clip(1e-12)


class Strangers(NamedTuple):
    """What other people score with a method, whoever the probe is."""

    closeness: Closeness
    mean: float
    deviation: float

    @classmethod
    def of(cls, closeness: Closeness, scores: np.ndarray) -> Self:
        """From the upper half of some scores between different people."""
        falling = np.sort(closeness(scores))[::-1]
        return cls(closeness, *map(float, normal_through(falling[: len(falling) // 2], len(falling))))

    def surprise(self, scores: np.ndarray) -> np.ndarray:
        """``-log`` of the share of other people who score higher."""
        return -log_ndtr((self.mean - self.closeness(scores)) / self.deviation)

    def score(self, surprise: np.ndarray) -> np.ndarray:
        return self.closeness.score(self.mean - self.deviation * ndtri_exp(-surprise.clip(_TINY)))


def standing_out(closeness: np.ndarray) -> np.ndarray:
    """``-log`` of how many people would score as high by chance, as each probe's own runners-up tell.

    They are few, so the tail is Student's. It needs four people.

    >>> (standing_out(np.array([[9.0, 1, 0, -1, 0.5, -0.5]])) > 4).tolist()
    [[True, False, False, False, False, False]]
    """
    n_people = closeness.shape[1]
    rivals = -np.sort(-closeness, axis=1)[:, 1 : RIVALS + 1]
    (mean, deviation), n = normal_through(rivals, n_people - 1), rivals.shape[1]
    lead = (closeness - mean[:, None]) / (deviation[:, None] * np.sqrt(1 + 1 / n))
    return -np.log(n_people * stdtr(n - 2, -lead).clip(_TINY))
