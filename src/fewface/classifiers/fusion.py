"""Joining methods that fail on different photos."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from fewface.classifiers.evidence import Closeness, Strangers, standing_out
from fewface.classifiers.generic import GenericLearner
from fewface.classifiers.scoring import Labelled, learns_generic, scorer_of, scores_of
from fewface.errors import InputError
from fewface.hints import NonNegative

_FEWEST = 4  # people, from whom chance scores can be judged
_OWN_ROWS, _FOLDS, _MAX_STRANGERS = 3, 10, 100
_STEEPNESS = 2  # the first member's surprise counts this much, once it is sure
_NOTABLE, _DOUBLING = 4, 16  # a surprise that is s above the first lifts a score by s² over the second
_LARGEST = 1e30  # stands for an infinite score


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
        self.members_ = [_Fitted(*member, gallery, people, generic) for member in used]
        if len(self.members_) > 1:
            own = gallery[np.linspace(0, len(gallery) - 1, _OWN_ROWS).astype(int)]
            first, *self.closeness_ = (Closeness.of(member.scores(own)) for member in self.members_)
            self.strangers_ = Strangers.of(first, self._held_out(gallery, people, generic))

    def _held_out(self, gallery: np.ndarray, people: np.ndarray, generic: Labelled | None) -> np.ndarray:
        """The first member's scores of one photo each of some people, against galleries that lack them."""
        first = np.unique(people, return_index=True)[1]
        fold, scores = people % _FOLDS, []
        for held in np.unique(fold)[: -(-_MAX_STRANGERS * _FOLDS // len(first))]:
            kept = fold != held
            labels = np.unique(people[kept], return_inverse=True)[1]
            member = _Fitted(*self.members[0], gallery[kept], labels, generic)
            scores.append(member.scores(gallery[first[~kept[first]][:_MAX_STRANGERS]]).ravel())
        return np.concatenate(scores)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        scores, *others = (member.scores(probes) for member in self.members_)
        if not others:
            return scores
        surprise = self.strangers_.surprise(scores)
        rest = np.array(
            [standing_out(own(their)) for own, their in zip(self.closeness_, others, strict=True)]
        )
        sure = surprise - np.log(len(self.classes_)) - self.doubt
        belief = _STEEPNESS * np.logaddexp(0, sure) + np.logaddexp(0, rest).sum(axis=0)

        lift = ((rest - _NOTABLE).clip(0) ** 2).sum(axis=0) / _DOUBLING
        scores = np.where(lift > 0, np.maximum(scores, self.strangers_.score(surprise + lift)), scores)
        named = belief.argmax(axis=1, keepdims=True)
        top, behind = np.take_along_axis(scores, named, 1), belief.max(axis=1, keepdims=True) - belief
        step = 1e-6 * (self.strangers_.closeness.span + np.abs(top))  # keeps the order of belief
        return np.minimum(scores, top - step * behind / (1 + behind))


class _Fitted:
    """A member, fitted on its columns."""

    def __init__(
        self, estimator: Any, columns: Any, rows: np.ndarray, people: np.ndarray, generic: Labelled | None
    ) -> None:
        self.estimator, self._columns, self._n_people = clone(estimator), columns, people.max() + 1
        extra = (
            {"generic": (generic[0][:, columns], generic[1])} if generic and learns_generic(estimator) else {}
        )
        self.estimator.fit(np.array(rows[:, columns]), people.copy(), **extra)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        scores = scores_of(self.estimator, np.array(rows[:, self._columns]), (len(rows), self._n_people))
        return scores[:, np.argsort(self.estimator.classes_)].clip(-_LARGEST, _LARGEST)
