"""Approximate search down a tree of K-means clusters."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from fewface.kernels.jit import frozen, in_threads, kernel
from fewface.param_validation import Count, CountOrZero
from fewface.search.base import GallerySearch, SearchResult
from fewface.search.clusters import cluster_gallery
from fewface.search.kernels import chi2
from fewface.search.metrics import prepare


@kernel
def _descend(
    probes: np.ndarray,
    gallery: np.ndarray,
    centroids: np.ndarray,
    edges: np.ndarray,
    children: np.ndarray,
    index: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Node v has ``children[edges[v]:edges[v + 1]]``: gallery rows r, or further nodes w written as ~w."""
    for p in range(len(probes)):
        choice = ~0
        while choice < 0:
            node = ~choice
            found[p] = np.inf
            for slot in range(edges[node], edges[node + 1]):
                child = children[slot]
                rho = chi2(probes[p], centroids[~child] if child < 0 else gallery[child])
                counts[p] += 1
                if rho < found[p]:
                    choice, found[p] = child, rho
        index[p] = choice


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
        self._enroll(X, y)
        nodes = [np.arange(len(self.gallery_))]
        centroids, edges = [], [0]
        children: list[int] = []
        for members in nodes:
            rows = self.gallery_[members]
            centroids.append(rows.mean(axis=0))
            large = len(members) > self.leaf_size
            if large and (parts := cluster_gallery(rows, self.n_branches, self.random_state)).any():
                for part in range(parts.max() + 1):
                    children.append(~len(nodes))
                    nodes.append(members[parts == part])
            else:
                children.extend(members)
            edges.append(len(children))
        self.tree_ = frozen(centroids), np.array(edges), np.array(children)
        return self

    def search(self, X: ArrayLike) -> SearchResult:
        """Find the nearest image in the leaf that each row of `X` reaches."""
        probes = prepare(self._shaped(X), self.metric)
        result = SearchResult.empty(len(probes))
        in_threads(
            lambda rows: _descend(probes[rows], self.gallery_, *self.tree_, *(part[rows] for part in result)),
            len(probes),
            self.leaf_size * probes.shape[1],
        )
        return result
