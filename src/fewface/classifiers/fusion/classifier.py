"""The estimator that fuses the scores of methods that fail on different photos."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from fewface.classifiers.fusion.score_scaling import Closeness, NormalImpostorModel
from fewface.classifiers.fusion.scorer import FittedMember, FusionScorer
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.scoring import (
    LabelledRows,
    accepts_generic_people,
    fitted_scorer_of,
    score_method_name,
)
from fewface.errors import InputError
from fewface.param_validation import NonNegative

_MIN_PEOPLE = 4  # `surprisal_from_runners_up` needs a best match and three runners-up.
_N_SELF_PROBES = 3  # Gallery rows that are scored as probes, to find each member's score for a perfect match.
_N_FOLDS = 10  # People are held out in this many groups to play strangers. Each group costs one fit.
_ENOUGH_STRANGERS = 100  # It limits the number of groups that are held out, and the probes taken from each.


class FusionClassifier(GenericLearner):
    """Score-level fusion that follows the first method where it is sure, and otherwise any clear match.

    The first member's scores become ``L``, the ``-log`` of how many of the gallery's ``n`` people a stranger
    would match as well. That is measured on the gallery, whose people play strangers to each other. Each
    other member's scores become ``P``, the same measure as judged from the probe's own runners-up. With
    ``s(x) = log(1 + eˣ)``, the person with the highest ``2·s(L - doubt) + Σ s(P)`` is predicted.

    Scores are on the first member's scale. A person's is the first member's, raised where another member is
    sure of them, so one threshold rejects strangers. Nobody's exceeds that of the predicted person.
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
    >>> probes[0, :100], probes[1, 100:] = rng.normal(size=(2, 100))  # Each is useless to one member.
    >>> FusionClassifier(members).fit(gallery, range(30)).predict(probes).tolist()
    [7, 7]
    """

    def __init__(self, members: Sequence[tuple[Any, Any]] = (), doubt: NonNegative = 2.0) -> None:
        self.members = members
        self.doubt = doubt

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None = None) -> None:
        if not self.members or not all(score_method_name(estimator) for estimator, _ in self.members):
            raise InputError(
                "`members` must be pairs of a classifier and its columns, and each classifier needs "
                "class_scores, decision_function or predict_proba."
            )
        if generic:
            # The members see the gallery's people as indices, so the generic people get the next ones.
            rows, labels = generic
            generic = rows, len(self.classes_) + np.unique(labels, return_inverse=True)[1]
        used = self.members if len(self.classes_) >= _MIN_PEOPLE else self.members[:1]
        members = [_fit_member(estimator, columns, gallery, people, generic) for estimator, columns in used]
        if len(members) == 1:
            self.scorer_ = FusionScorer(members, None, [], self.doubt)
            return
        self_probes = gallery[np.linspace(0, len(gallery) - 1, _N_SELF_PROBES).astype(int)]
        scales = [Closeness.from_self_scores(member.scores(self_probes)) for member in members]
        impostors = NormalImpostorModel.fit(scales[0], self._impostor_scores(gallery, people, generic))
        self.scorer_ = FusionScorer(members, impostors, scales[1:], self.doubt)

    def _impostor_scores(
        self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None
    ) -> np.ndarray:
        """Return impostor scores of the first member, as a flat array.

        For each of some groups of people, the member is fitted without them and scores their first photos.
        """
        estimator, columns = self.members[0]
        first_rows = np.unique(people, return_index=True)[1]
        fold_of_row = people % _N_FOLDS
        n_folds_needed = math.ceil(_ENOUGH_STRANGERS * _N_FOLDS / len(first_rows))
        scores = []
        for fold in np.unique(fold_of_row)[:n_folds_needed]:
            is_enrolled = fold_of_row != fold
            labels = np.unique(people[is_enrolled], return_inverse=True)[1]
            member = _fit_member(estimator, columns, gallery[is_enrolled], labels, generic)
            stranger_rows = first_rows[~is_enrolled[first_rows]][:_ENOUGH_STRANGERS]
            scores.append(member.scores(gallery[stranger_rows]).ravel())
        return np.concatenate(scores)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.scorer_.class_scores(probes)


def _fit_member(
    estimator: Any, columns: Any, rows: np.ndarray, people: np.ndarray, generic: LabelledRows | None
) -> FittedMember:
    """Fit a clone of the estimator on its `columns` of the rows, which may be any NumPy index."""
    estimator = clone(estimator)
    columns = np.arange(rows.shape[1])[columns]
    fit_params = {}
    if generic and accepts_generic_people(estimator):
        generic_rows, generic_labels = generic
        fit_params["generic"] = generic_rows.take(columns, axis=1), generic_labels
    estimator.fit(rows.take(columns, axis=1), people.copy(), **fit_params)
    return FittedMember(fitted_scorer_of(estimator), columns, np.argsort(estimator.classes_))
