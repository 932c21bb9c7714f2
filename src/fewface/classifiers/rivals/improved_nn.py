"""Improved nearest neighbour, which scales each gallery row by its coefficient in the probe's ridge code."""

import numpy as np

from fewface.classifiers.base import ScoringClassifier
from fewface.classifiers.cnr.residuals import ClassResiduals
from fewface.classifiers.cnr.ridge_coding import Dictionary
from fewface.classifiers.grouping import best_by_person
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import NonNegative


class ImprovedNNClassifier(ScoringClassifier):
    """Improved nearest neighbour (Xu, Zhu, Chen and Pan 2013).

    With rows of unit length, a probe is coded over the whole gallery by ``x = (DᵀD + λI)⁻¹Dᵀy``. The
    prediction is the person of the row ``aᵢ`` with the least ``‖y - xᵢaᵢ‖``. With one row per person, this is
    collaborative representation classification (CRC). A person's score is 1 over that distance.

    Parameters
    ----------
    ridge : float
        λ.

    Examples
    --------
    >>> ImprovedNNClassifier(ridge=0).fit([[2, 0], [0, 5]], ["ann", "bob"]).class_scores([[4, 3]]).round(2)
    array([[1.67, 1.25]])
    """

    def __init__(self, ridge: NonNegative = 0.01) -> None:
        self.ridge = ridge

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        atoms = normalize_rows(gallery, "unit")
        self.people_ = people
        self.dictionary_ = Dictionary(atoms)
        self.residuals_ = ClassResiduals(atoms, np.arange(len(atoms)))  # Each row is a separate class.

    def _score(self, probes: np.ndarray) -> np.ndarray:
        probes = normalize_rows(probes, "unit")
        distances = self.residuals_(probes, self.dictionary_.encode(probes, self.ridge, 0), "plain")
        return best_by_person(1 / distances, self.people_)
