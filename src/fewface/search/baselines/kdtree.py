"""Search by a kd-tree on the square roots of histograms, re-ranked by χ²."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.neighbors import KDTree

from fewface.kernels.jit import as_read_only
from fewface.param_validation import Count
from fewface.search.base import GallerySearch, SearchResult
from fewface.search.metrics import distances_between, prepare_rows


class KDTreeClassifier(GallerySearch):
    """A kd-tree finds the images ``r`` of least ``‖√x - √r‖``, and the least ``χ²(x, r)`` among them wins.

    The tree needs a Euclidean distance, and the square of this one is within a factor of two of χ². The
    distances that the tree computes count in ``n_distances``.

    Parameters
    ----------
    n_candidates : int
        Images to compare by χ². Copies of an image count once.
    leaf_size : int
        A leaf holds from this many images to twice as many.

    Examples
    --------
    >>> KDTreeClassifier().fit([[9, 1], [1, 9]], ["ann", "bob"]).predict([[2, 7]]).tolist()
    ['bob']
    """

    def __init__(self, n_candidates: Count = 10, leaf_size: Count = 40) -> None:
        self.n_candidates = n_candidates
        self.leaf_size = leaf_size

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Build the tree over the first copy of each gallery image."""
        self._store_gallery(X, y)
        # View each row as one opaque value, so that `np.unique` compares whole rows.
        whole_rows = self.gallery_.view(np.dtype((np.void, self.gallery_[0].nbytes)))
        self.distinct_rows_ = np.sort(np.unique(whole_rows, return_index=True)[1])
        self.tree_ = KDTree(np.sqrt(self.gallery_[self.distinct_rows_], dtype=np.float64), self.leaf_size)
        return self

    def search(self, X: ArrayLike) -> SearchResult:
        """Find, for each row of `X`, the nearest of the tree's candidates."""
        probes = prepare_rows(self._check_probe_shape(X), self.metric)
        result = SearchResult.empty(len(probes))
        n_candidates = min(self.n_candidates, len(self.distinct_rows_))
        for row in range(len(probes)):
            probe = probes[row : row + 1]
            self.tree_.reset_n_calls()
            hits = self.tree_.query(np.sqrt(probe, dtype=np.float64), n_candidates, return_distance=False)
            candidates = self.distinct_rows_[np.sort(hits[0])]
            distances = distances_between(probe, as_read_only(self.gallery_[candidates]), self.metric)[0]
            result.index[row] = candidates[distances.argmin()]
            result.distance[row] = distances.min()
            result.n_distances[row] = self.tree_.get_n_calls() + n_candidates
        return result
