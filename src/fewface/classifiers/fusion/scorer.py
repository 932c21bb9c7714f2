"""A fusion once it is fitted. Asking it needs scikit-learn only if a member does."""

from typing import Any, NamedTuple

import numpy as np

from fewface.classifiers.fusion.score_scaling import Closeness, Strangers, standing_out
from fewface.classifiers.scoring import scores_of

_STEEPNESS = 2  # the first member's surprise counts this much, once it is sure
_NOTABLE, _DOUBLING = 4, 16  # a surprise that is s above the first lifts a score by s² over the second
_LARGEST = 1e30  # stands for an infinite score


class FittedMember(NamedTuple):
    """What scores for a member, the columns that it reads, and where each person is among its scores."""

    scorer: Any
    columns: np.ndarray
    order: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        scores = scores_of(self.scorer, rows.take(self.columns, axis=1), (len(rows), len(self.order)))
        return scores[:, self.order].clip(-_LARGEST, _LARGEST)


class FusionScorer(NamedTuple):
    """`strangers` are the first member's, and `closeness` has each other one's. Without them it is alone."""

    members: list[FittedMember]
    strangers: Strangers | None
    closeness: list[Closeness]
    doubt: float

    def class_scores(self, probes: np.ndarray) -> np.ndarray:
        scores, *others = (member.scores(probes) for member in self.members)
        if self.strangers is None:
            return scores
        surprise = self.strangers.surprise(scores)
        rest = np.array([standing_out(own(their)) for own, their in zip(self.closeness, others, strict=True)])
        sure = surprise - np.log(scores.shape[1]) - self.doubt
        belief = _STEEPNESS * np.logaddexp(0, sure) + np.logaddexp(0, rest).sum(axis=0)

        lift = ((rest - _NOTABLE).clip(0) ** 2).sum(axis=0) / _DOUBLING
        scores = np.where(lift > 0, np.maximum(scores, self.strangers.score(surprise + lift)), scores)
        named = belief.argmax(axis=1, keepdims=True)
        top, behind = np.take_along_axis(scores, named, 1), belief.max(axis=1, keepdims=True) - belief
        step = 1e-6 * (self.strangers.closeness.span + np.abs(top))  # keeps the order of belief
        return np.minimum(scores, top - step * behind / (1 + behind))
