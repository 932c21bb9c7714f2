"""Cosine nearest neighbour once it is fitted. Asking it needs no scikit-learn."""

from typing import NamedTuple

import numpy as np

from fewface.classifiers.grouping import best_by_person
from fewface.imaging.patches import normalize_rows


class CosineScorer(NamedTuple):
    """The gallery's rows at unit length, and the person of each."""

    rows: np.ndarray
    people: np.ndarray

    def class_scores(self, probes: np.ndarray) -> np.ndarray:
        return best_by_person(normalize_rows(probes, "unit") @ self.rows.T, self.people)
