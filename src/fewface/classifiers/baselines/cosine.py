"""Nearest neighbour by cosine similarity, for signed features such as a face model's embeddings."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fewface.classifiers.base import ScoringClassifier
from fewface.classifiers.baselines.cosine_scorer import CosineScorer
from fewface.imaging.patches import normalize_rows

# `predict` builds an index of a gallery with this many rows, once it has been given this many probes in all.
# The time saved then repays the import of Numba and the index's ``fit`` (docs/performance.md).
_MIN_ROWS_FOR_INDEX, _MIN_PROBES_FOR_INDEX = 50_000, 2000
_MAX_FLOAT32_ERROR = 1e-4  # The index works in float32, so it leaves neighbours this close to the scores.


class CosineClassifier(ScoringClassifier):
    """Cosine nearest neighbour.

    A person's score is the highest ``yᵀa / (‖y‖ ‖a‖)`` over their gallery rows ``a``. A zero row scores 0.
    In a large gallery, ``predict`` gets the same answers sooner from the exact search of `ChiSquareIndex`.

    Examples
    --------
    >>> CosineClassifier().fit([[2, 0], [0, 5]], ["ann", "bob"]).class_scores([[4, -3]]).tolist()
    [[0.8, -0.6]]
    """

    def __init__(self) -> None:
        """Create the classifier, which has no parameters."""

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        self.scorer_ = CosineScorer(normalize_rows(gallery, "unit"), people)
        self._index: Any = None
        self._n_probes_seen = 0

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.scorer_.class_scores(probes)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each probe's highest-scoring person. A tie goes to the first in ``classes_``."""
        check_is_fitted(self)
        rows, people = self.scorer_
        # A subclass may score in another way.
        if len(rows) < _MIN_ROWS_FOR_INDEX or type(self) is not CosineClassifier:
            return super().predict(X)
        probes = self._apply_in_blocks(lambda block: normalize_rows(block, "unit"), X)
        self._n_probes_seen += len(probes)
        if self._n_probes_seen < _MIN_PROBES_FOR_INDEX:
            return super().predict(X)
        if self._index is None:
            from fewface.search.index.chi_square_index import ChiSquareIndex  # Numba is slow to import.

            self._index = ChiSquareIndex(metric="cosine").fit(rows, people)
        index, distance, _ = self._index.kneighbors(probes, 2)
        best = people[index[:, 0]]
        for probe in np.flatnonzero(distance[:, 1] - distance[:, 0] < _MAX_FLOAT32_ERROR):
            best[probe] = self._score(probes[probe : probe + 1]).argmax()
        return self.classes_[best]
