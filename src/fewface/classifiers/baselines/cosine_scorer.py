"""The fitted scorer of `CosineClassifier`. `fewface.classifiers.scoring` says why it is a separate object."""

from typing import NamedTuple

import numpy as np

from fewface.classifiers.grouping import best_by_person
from fewface.imaging.patches import normalize_rows


class CosineScorer(NamedTuple):
    """A gallery that is searched by cosine similarity."""

    rows: np.ndarray  # The feature vectors at unit length, ``(n_samples, n_features)``.
    people: np.ndarray  # The person index of each row.

    def class_scores(self, probes: np.ndarray) -> np.ndarray:
        """Return each probe's highest cosine with each person's rows, ``(n_probes, n_people)``."""
        probes = normalize_rows(probes, "unit")
        # For one probe, a matrix product would start BLAS threads, which then spin and slow the next photo.
        cosines = np.vecdot(self.rows, probes)[None] if len(probes) == 1 else probes @ self.rows.T
        return best_by_person(cosines, self.people)
