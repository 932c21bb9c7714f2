"""Nearest neighbour by cosine similarity, for signed features such as a face model's embeddings."""

import numpy as np

from fewface.classifiers.base import ScoringClassifier
from fewface.classifiers.baselines.cosine_scorer import CosineScorer
from fewface.imaging.patches import normalize_rows


class CosineClassifier(ScoringClassifier):
    """Cosine nearest neighbour.

    A person's score is the highest ``yᵀa / (‖y‖ ‖a‖)`` over their gallery rows ``a``. A zero row scores 0.

    Examples
    --------
    >>> CosineClassifier().fit([[2, 0], [0, 5]], ["ann", "bob"]).class_scores([[4, -3]]).tolist()
    [[0.8, -0.6]]
    """

    def __init__(self) -> None:
        """Create the classifier, which has no parameters."""

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        self.scorer_ = CosineScorer(normalize_rows(gallery, "unit"), people)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.scorer_.class_scores(probes)
