"""Approximate search down a tree of K-means clusters."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from fewface.kernels.jit import as_read_only, kernel, run_in_threads
from fewface.param_validation import Count, CountOrZero
from fewface.search.base import GallerySearch, SearchResult
from fewface.search.clusters import cluster_gallery
from fewface.search.kernels import chi2
from fewface.search.metrics import prepare_rows


@kernel
def _descend(
    probes: np.ndarray,
    gallery: np.ndarray,
    centroids: np.ndarray,
    child_starts: np.ndarray,
    children: np.ndarray,
    index: np.ndarray,
    distance: np.ndarray,
    n_distances: np.ndarray,
) -> None:
    """Follow the nearest child from the root down to a gallery image, and fill in each probe's result.

    The children of node v are ``children[child_starts[v]:child_starts[v + 1]]``. A child r ≥ 0 is a
    gallery row, and a negative child ``~w`` is the node w. Node 0 is the root.
    """
    for p in range(len(probes)):
        nearest = ~0
        while nearest < 0:
            node = ~nearest
            distance[p] = np.inf
            for slot in range(child_starts[node], child_starts[node + 1]):
                child = children[slot]
                rho = chi2(probes[p], centroids[~child] if child < 0 else gallery[child])
                n_distances[p] += 1
                if rho < distance[p]:
                    nearest, distance[p] = child, rho
        index[p] = nearest


class ClusterTreeClassifier(GallerySearch):
    """Hierarchical K-means: follow the centroid c of least ``χ²(x, c)`` down to a leaf, and scan that leaf.

    Distances to centroids count in ``n_distances``.

    Parameters
    ----------
    n_branches : int
        Clusters into which a node is split.
    leaf_size : int
        A node with no more images than this is not split.
    random_state : int
        Seeds K-means.

    Examples
    --------
    >>> gallery, people = [[9, 1], [8, 1], [1, 9], [1, 8]], ["ann", "ann", "bob", "bob"]
    >>> ClusterTreeClassifier(n_branches=2, leaf_size=2).fit(gallery, people).predict([[2, 7]]).tolist()
    ['bob']
    """

    def __init__(
        self,
        n_branches: Annotated[int, Field(ge=2, strict=True)] = 8,
        leaf_size: Count = 32,
        random_state: CountOrZero = 0,
    ) -> None:
        self.n_branches = n_branches
        self.leaf_size = leaf_size
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Split the gallery until every leaf is small, or holds copies of one image."""
        self._store_gallery(X, y)
        nodes = [np.arange(len(self.gallery_))]
        centroids = []
        child_starts = [0]
        children: list[int] = []
        for members in nodes:  # The loop appends to `nodes`, so the tree is built breadth first.
            rows = self.gallery_[members]
            centroids.append(rows.mean(axis=0))
            branches = self._split(rows)
            if len(branches) > 1:
                for in_branch in branches:
                    children.append(~len(nodes))
                    nodes.append(members[in_branch])
            else:
                children.extend(members)
            child_starts.append(len(children))
        self.tree_ = as_read_only(centroids), np.array(child_starts), np.array(children)
        return self

    def _split(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return a boolean mask over a node's `rows` for each K-means cluster, or none if it is small."""
        if len(rows) <= self.leaf_size:
            return []
        clusters = cluster_gallery(rows, self.n_branches, self.random_state)
        return [clusters == cluster for cluster in range(clusters.max() + 1)]

    def search(self, X: ArrayLike) -> SearchResult:
        """Find the nearest image in the leaf that each row of `X` reaches."""
        probes = prepare_rows(self._check_probe_shape(X), self.metric)
        result = SearchResult.empty(len(probes))

        def search_block(block: slice) -> None:
            outputs = result.index[block], result.distance[block], result.n_distances[block]
            _descend(probes[block], self.gallery_, *self.tree_, *outputs)

        run_in_threads(search_block, len(probes), self.leaf_size * probes.shape[1])
        return result
