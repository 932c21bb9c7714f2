"""The fitted scorer of `FusionClassifier`. It needs scikit-learn only if a member does.

``L`` and ``P`` are the symbols of docs/fusion.md, whose section "How it decides" has the numbered steps.
"""

from typing import Any, NamedTuple

import numpy as np

from fewface.classifiers.fusion.score_scaling import (
    Closeness,
    NormalImpostorModel,
    surprisal_from_runners_up,
)
from fewface.classifiers.scoring import checked_class_scores

# These three were chosen with dlib and robust CNR, on the development data that docs/fusion.md names.
_FIRST_MEMBER_WEIGHT = 2  # The weight of the first member's evidence. Each other member's is 1.
_BOOST_START = 4  # Another member raises a person's score once its P exceeds this.
_BOOST_DIVISOR = 16  # It then adds the square of the excess, divided by this, to the first member's L.

_LARGEST_SCORE = 1e30  # It replaces an infinite score.
_RANK_GAP = 1e-6  # The relative gap that keeps other people's scores below that of the predicted person.


class FittedMember(NamedTuple):
    """One fitted method of a fusion."""

    scorer: Any  # Its fitted scorer, or the estimator itself if it has none.
    columns: np.ndarray  # The indices of the features that it reads.
    order: np.ndarray  # The column of each person in its scores.

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Return finite scores ``(n_probes, n_people)`` for rows that hold the features of all members."""
        scores = checked_class_scores(
            self.scorer, rows.take(self.columns, axis=1), (len(rows), len(self.order))
        )
        return scores[:, self.order].clip(-_LARGEST_SCORE, _LARGEST_SCORE)


class FusionScorer(NamedTuple):
    """The fitted members of a fusion, and what puts their scores on one scale."""

    members: list[FittedMember]
    impostors: NormalImpostorModel | None  # That of the first member, or None if it is the only one.
    other_scales: list[Closeness]  # One for each member after the first.
    doubt: float  # The estimator's parameter.

    def class_scores(self, probes: np.ndarray) -> np.ndarray:
        """Return the fused scores ``(n_probes, n_people)``, which are in the first member's units."""
        scores, *other_scores = (member.scores(probes) for member in self.members)
        if self.impostors is None:
            return scores

        # Steps 1 to 3: put all scores on one scale. L is `surprisal - log(n_people)`, and the others are P.
        surprisal = self.impostors.surprisal(scores)
        closenesses = [scale(raw) for scale, raw in zip(self.other_scales, other_scores, strict=True)]
        other_surprisals = np.array([surprisal_from_runners_up(closeness) for closeness in closenesses])

        # Step 4: the person with the most evidence is predicted.
        confidence = surprisal - np.log(scores.shape[1]) - self.doubt
        evidence = _FIRST_MEMBER_WEIGHT * _softplus(confidence) + _softplus(other_surprisals).sum(axis=0)
        predicted = evidence.argmax(axis=1, keepdims=True)

        # Step 5: raise the first member's score where another member is sure.
        boost = ((other_surprisals - _BOOST_START).clip(0) ** 2).sum(axis=0) / _BOOST_DIVISOR
        scores = np.where(boost > 0, np.maximum(scores, self.impostors.score(surprisal + boost)), scores)

        # Scores above the predicted person's are capped just below it, in the order of their evidence.
        top_score = np.take_along_axis(scores, predicted, axis=1)
        shortfall = evidence.max(axis=1, keepdims=True) - evidence
        gap = _RANK_GAP * (self.impostors.closeness.span + np.abs(top_score))
        return np.minimum(scores, top_score - gap * shortfall / (1 + shortfall))


def _softplus(values: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, values)
