"""Joining methods that fail on different photos."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from fewface.classifiers.fusion.score_scaling import Closeness, Strangers
from fewface.classifiers.fusion.scorer import FittedMember, FusionScorer
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.scoring import Labelled, bare, learns_generic, scorer_of
from fewface.errors import InputError
from fewface.param_validation import NonNegative

_FEWEST = 4  # people, from whom chance scores can be judged
_OWN_ROWS, _FOLDS, _MAX_STRANGERS = 3, 10, 100


class FusionClassifier(GenericLearner):
    """Believe the first of several methods where it is sure, and else whichever sees someone stand out.

    The first member's scores become ``L``, the ``-log`` of how many of the gallery's ``n`` people a stranger
    would match as well. That is measured on the gallery, whose people play strangers to each other. Each
    other member's scores become ``P``, the same measure as judged from the probe's own runners-up. With
    ``s(x) = log(1 + eˣ)``, the person with the highest ``2·s(L - doubt) + Σ s(P)`` is named.

    Scores are on the first member's scale. A person's is the first member's, raised where another member is
    sure of them, so one threshold turns strangers away. Nobody's exceeds that of the person named.
    With fewer than four people, the first member decides alone.

    Parameters
    ----------
    members : list of (estimator, columns)
        Classifiers that score every person, each with the columns of ``X`` that it gets. The first should be
        the one that is best on easy photos.
    doubt : float
        The first member counts as sure where about one stranger in ``exp(doubt)`` would match as well.

    Examples
    --------
    >>> from fewface import CosineClassifier
    >>> rng = np.random.default_rng(0)
    >>> gallery = rng.normal(size=(30, 200))
    >>> members = [(CosineClassifier(), slice(100)), (CosineClassifier(), slice(100, None))]
    >>> probes = gallery[[7, 7]] + 0.5 * rng.normal(size=(2, 200))
    >>> probes[0, :100], probes[1, 100:] = rng.normal(size=(2, 100))  # each is useless to one member
    >>> FusionClassifier(members).fit(gallery, range(30)).predict(probes).tolist()
    [7, 7]
    """

    def __init__(self, members: Sequence[tuple[Any, Any]] = (), doubt: NonNegative = 2.0) -> None:
        self.members = members
        self.doubt = doubt

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: Labelled | None = None) -> None:
        if not self.members or not all(scorer_of(estimator) for estimator, _ in self.members):
            raise InputError(
                "`members` must be pairs of a classifier and its columns, and each classifier needs "
                "class_scores, decision_function or predict_proba."
            )
        if generic:  # the members know people by their positions
            generic = generic[0], len(self.classes_) + np.unique(generic[1], return_inverse=True)[1]
        used = self.members if len(self.classes_) >= _FEWEST else self.members[:1]
        members = [_fitted(*member, gallery, people, generic) for member in used]
        strangers, closeness = None, []
        if len(members) > 1:
            own = gallery[np.linspace(0, len(gallery) - 1, _OWN_ROWS).astype(int)]
            first, *closeness = (Closeness.of(member.scores(own)) for member in members)
            strangers = Strangers.of(first, self._held_out(gallery, people, generic))
        self.scorer_ = FusionScorer(members, strangers, closeness, self.doubt)

    def _held_out(self, gallery: np.ndarray, people: np.ndarray, generic: Labelled | None) -> np.ndarray:
        """The first member's scores of one photo each of some people, against galleries that lack them."""
        first = np.unique(people, return_index=True)[1]
        fold, scores = people % _FOLDS, []
        for held in np.unique(fold)[: -(-_MAX_STRANGERS * _FOLDS // len(first))]:
            kept = fold != held
            labels = np.unique(people[kept], return_inverse=True)[1]
            member = _fitted(*self.members[0], gallery[kept], labels, generic)
            scores.append(member.scores(gallery[first[~kept[first]][:_MAX_STRANGERS]]).ravel())
        return np.concatenate(scores)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.scorer_.class_scores(probes)


def _fitted(
    estimator: Any, columns: Any, rows: np.ndarray, people: np.ndarray, generic: Labelled | None
) -> FittedMember:
    estimator, columns = clone(estimator), np.arange(rows.shape[1])[columns]
    extra = {}
    if generic and learns_generic(estimator):
        extra["generic"] = generic[0].take(columns, axis=1), generic[1]
    estimator.fit(rows.take(columns, axis=1), people.copy(), **extra)
    return FittedMember(bare(estimator), columns, np.argsort(estimator.classes_))
