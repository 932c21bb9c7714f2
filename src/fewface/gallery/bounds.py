"""From strangers' scores to one that a new stranger seldom exceeds."""

import math

import numpy as np
from scipy.special import betainc

from fewface.gallery.impostors import Impostors

ENOUGH_PEOPLE = 64  # for a tolerance bound at 5%
REACH = 10  # a tail is followed to at most this factor beyond its evidence
_AIM = 0.8  # the mean over galleries aims at this share of the rate
_CAUTION = 1.5  # on a tail's scale, which few scores estimate
_RISK = 0.05  # the share of galleries that may name more than twice the rate


def tolerance_rank(n: float, rate: float) -> int:
    """The highest k, or 0, at which the k-th highest of n independent scores keeps to the rate.

    The share of strangers above that score has the distribution Beta(k, n + 1 - k).

    >>> [tolerance_rank(n, 0.05) for n in (20, 29, 100, 1000)]
    [0, 1, 4, 40]
    """
    ranks = np.arange(1, math.floor(_AIM * rate * (n + 1)) + 1)
    return int(np.sum(betainc(ranks, n + 1 - ranks, min(2 * rate, 1)) >= 1 - _RISK))


def _independent(own: Impostors) -> float:
    """Two people who look alike give two high scores, if both were asked, and are one piece of evidence."""
    return own.n_people * own.kept / (1 + own.asked)


def lowest_rate(own: Impostors) -> float:
    """The rate that the highest of these scores supports."""
    n = _independent(own)
    return max((1 - _RISK ** (1 / n)) / 2, 1 / (_AIM * (n + 1)))


def tolerance_bound(own: Impostors, rate: float, top: float) -> float:
    """Below `lowest_rate`, the tail is taken to fall exponentially, as it does over the top fifth."""
    order = np.argsort(-own.scores)
    scores, above = own.scores[order], np.cumsum(own.weights[order]) - own.weights[order]
    if rank := tolerance_rank(_independent(own), rate):
        return float(scores[above <= (1 + own.asked) * (rank - 1) + 1e-9][-1])
    return beyond(scores, math.log(lowest_rate(own) / rate), top)


def beyond(scores: np.ndarray, steps: float, top: float) -> float:
    """Above the highest score. Each step makes the tail e times thinner, if it is exponential or lighter."""
    fifth = np.sort(scores)[-2 - len(scores) // 5 :]
    return capped(fifth[-1] + max(steps, 0) * _CAUTION * np.mean(fifth[1:] - fifth[0]), fifth[-1], top)


def capped(level: float, seen: float, top: float) -> float:
    """Keep a level that is inferred from scores up to `seen` just short of `top`, an enrolled photo's score.

    A cosine or a distance can go no further than that, so no tail runs past it.
    """
    return float(min(level, top - (top - seen) / 20) if seen < top else level)
