"""The threshold for a stated false-positive identification rate (FPIR), from the scores of impostors.

The scores of the cohort, a fixed set of background faces, are a prior. As the gallery grows, the scores of
its held-out people take over: these are enrolled people, each scored as a stranger to the others.
The constants were tuned together with those of `normalization`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from fewface.classifiers.fusion.score_scaling import Closeness

_MEAN_SHARE = 0.8  # The mean FPIR over galleries aims at no more than this share of the stated one.
_RISK = 0.05  # The share of galleries whose FPIR may exceed twice the stated one.
# How many of the gallery's own people the cohort is worth, for the scores' median, spread and shape.
_PRIOR_FOR_MEDIAN, _PRIOR_FOR_SPREAD, _PRIOR_FOR_SHAPE = 2, 14, 70
# A small gallery's margin in standard deviations, for each unit by which its impostors vary more than the
# cohort. It shrinks with the root of the number of people.
_SMALL_GALLERY_MARGIN = 0.8
_CONFLICT_WEIGHT = 4  # How strongly the spread grows where the gallery's own scores lie above the cohort's.
_OUTLIER = 4.5  # A pair that is this many standard deviations above the median is a pair of look-alikes.


class ImpostorScores(NamedTuple):
    """The best raw score of some enrolled photos, each against a gallery without its own person."""

    scores: NDArray[np.float64]
    person: NDArray[np.int64]  # Whose photo it is.
    matched: NDArray[np.int64]  # Whom it matched best.


def lowest_rate(n_people: int) -> float:
    """Return the lowest FPIR that a gallery of this many people supports.

    >>> lowest_rate(20), lowest_rate(1000)
    (0.001, 0.0002)
    """
    return min(0.001, 0.2 / n_people)


def tolerated_share(n: float, rate: float) -> float:
    """Return the share of `n` independent scores that may lie above the threshold: a tolerance bound.

    The FPIR at the k-th highest of n scores has the distribution Beta(k, n + 1 - k).

    >>> [round(tolerated_share(n, 0.05), 3) for n in (30, 100, 1000)]
    [0.035, 0.04, 0.04]
    """
    ranks = np.linspace(0, _MEAN_SHARE * rate * (n + 1), 201)[1:]
    return float(ranks[betainc(ranks, n + 1 - ranks, min(2 * rate, 1)) >= 1 - _RISK].max() / (n + 1))


def threshold_for(
    rate: float, impostors: ImpostorScores, cohort_scores: np.ndarray, self_score: float, widening: float
) -> float:
    """Return the raw score that at most `rate` of impostors exceed.

    A copy of an enrolled sample gets `self_score`. Real impostors' scores are expected to vary `widening`
    times as much as the cohort's.
    """
    # Scores that have an upper limit, such as cosines, crowd below it. This scale undoes that.
    median = float(np.median(cohort_scores))
    scale = Closeness(median, 1.1 * (self_score - median))
    prior, scores = scale(cohort_scores), scale(impostors.scores)
    prior_median, prior_spread = _median_and_upper_spread(prior)
    usual = ~_are_look_alikes(impostors._replace(scores=scores), widening * prior_spread)
    scores, person = scores[usual], impostors.person[usual]

    # This follows the normal-inverse-gamma update. People who match each other give the same score twice.
    n_people = len(np.unique(person))
    n = 0.7 * n_people
    gallery_median, gallery_spread = _median_and_upper_spread(scores if n else prior)
    centre = (_PRIOR_FOR_MEDIAN * prior_median + n * gallery_median) / (_PRIOR_FOR_MEDIAN + n)
    conflict = _PRIOR_FOR_MEDIAN * n / (_PRIOR_FOR_MEDIAN + n) * max(gallery_median - prior_median, 0) ** 2
    squares = (
        _PRIOR_FOR_SPREAD * (widening * prior_spread) ** 2
        + n * gallery_spread**2
        + _CONFLICT_WEIGHT * conflict
    )
    spread = math.sqrt(squares / (_PRIOR_FOR_SPREAD + n))

    standardized = np.r_[(prior - prior_median) / prior_spread, (scores - centre) / spread]
    weights = np.r_[np.full(len(prior), _PRIOR_FOR_SHAPE / len(prior)), 1 / np.bincount(person)[person]]
    level = upper_quantile(standardized, weights, tolerated_share(_PRIOR_FOR_SHAPE + n_people / 2, rate))
    margin = _SMALL_GALLERY_MARGIN * (widening - 1) / math.sqrt(_PRIOR_FOR_MEDIAN + n)
    return float(scale.score(np.array(centre + spread * (level + margin))))


def upper_quantile(scores: np.ndarray, weights: np.ndarray, share: float) -> float:
    """Return the score that `share` of the weight exceeds. `weights` count independent scores.

    Where fewer than two scores would lie above it, the tail is extrapolated as an exponential one.

    >>> [round(upper_quantile(np.arange(100.0), np.ones(100), share), 1) for share in (0.1, 0.02, 0.002)]
    [89.5, 97.5, 120.5]
    """
    order = np.argsort(-scores)
    scores, weights = scores[order], weights[order]
    above = (np.cumsum(weights) - weights / 2) / weights.sum()
    measurable = max(share, 2 / weights.sum())
    top_fifth = above < 0.2
    tail_scale = np.average(scores[top_fifth], weights=weights[top_fifth]) - np.interp(0.2, above, scores)
    return float(np.interp(measurable, above, scores) + tail_scale * math.log(measurable / share))


def _median_and_upper_spread(scores: np.ndarray) -> tuple[float, float]:
    """Return the median, and the standard deviation of a distribution that mirrors the upper half."""
    median = float(np.median(scores))
    return median, max(math.sqrt(2 * np.mean((scores - median).clip(0) ** 2)), 1e-9)


def _are_look_alikes(impostors: ImpostorScores, least_spread: float) -> NDArray[np.bool_]:
    """Mark the outlying high scores, which come from two enrolled people who look alike.

    The shared threshold ignores these scores, and the two people's offsets cover them.
    """
    if not len(impostors.scores):
        return np.zeros(0, bool)
    pairs = np.sort([impostors.person, impostors.matched], axis=0)
    one_per_pair = impostors.scores[np.unique(pairs, axis=1, return_index=True)[1]]
    median, quartile = np.quantile(one_per_pair, [0.5, 0.75], method="lower")
    return impostors.scores > median + _OUTLIER * max((quartile - median) / 0.674, least_spread)
