"""Eigenfaces: principal component analysis followed by nearest neighbour."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from fewface.classifiers.base import ScoringClassifier
from fewface.classifiers.grouping import best_by_person
from fewface.errors import InputError
from fewface.param_validation import Count, CountOrZero

# A component whose singular value is below this share of the largest is rounding error, and is dropped.
_RANK_TOLERANCE = 1e-10


class EigenfacesClassifier(ScoringClassifier):
    """Eigenfaces (Turk and Pentland 1991).

    The prediction is the person of the gallery row ``a`` with the least ``‖Uᵀ(y - a)‖``, where ``U`` holds
    principal components of the gallery.

    Parameters
    ----------
    n_components : int
        The components to keep; a gallery of n images has at most n - 1.
    n_skipped : int
        The leading components to leave out first. They mostly hold lighting, if the gallery's varies.

    Examples
    --------
    >>> EigenfacesClassifier().fit([[0, 0], [10, 0]], ["ann", "bob"]).class_scores([[3, 99]]).round().tolist()
    [[-3.0, -7.0]]
    """

    def __init__(self, n_components: Count = 100, n_skipped: CountOrZero = 0) -> None:
        self.n_components = n_components
        self.n_skipped = n_skipped

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        self.mean_ = gallery.mean(axis=0)
        _, singular_values, components = np.linalg.svd(gallery - self.mean_, full_matrices=False)
        rank = max(1, int(np.count_nonzero(singular_values > _RANK_TOLERANCE * singular_values[0])))
        if self.n_skipped >= rank:
            raise InputError(
                f"n_skipped={self.n_skipped} leaves none of this gallery's {rank} components: lower it."
            )
        self.components_ = components[self.n_skipped : rank][: self.n_components].copy()
        self.features_ = self._project(gallery)
        self.people_ = people

    def _project(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean_) @ self.components_.T

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return best_by_person(-euclidean_distances(self._project(probes), self.features_), self.people_)
