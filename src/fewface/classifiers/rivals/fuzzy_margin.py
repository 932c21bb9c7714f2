"""A projection that parts fuzzy neighbour graphs within and between people, with nearest neighbour."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.metrics.pairwise import euclidean_distances

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.grouping import best_by_person
from fewface.imaging.patches import normalize_rows
from fewface.imaging.virtual import add_virtual_samples
from fewface.param_validation import Count, CountOrZero, Flag, Fraction, NonNegative, Shape

_BLOCK = 256  # samples whose distances to all the others are held at once
_OWN = 0.51  # fuzzy k-nearest neighbours give a sample at least this membership of its own class
_RANK_TOLERANCE = 1e-6  # virtual samples are float32, so a direction this much weaker is rounding


def _nearest(distances: np.ndarray, count: int) -> sparse.csr_array:
    """Mark the least finite distances of each row, and use them up. The earlier of equals is first."""
    marked, rows = np.zeros(distances.shape, bool), np.arange(len(distances))
    for _ in range(min(count, distances.shape[1])):
        least = rows, distances.argmin(axis=1)
        marked[least] |= np.isfinite(distances[least])
        distances[least] = np.inf
    return sparse.csr_array(marked)


def neighbour_graphs(rows: np.ndarray, people: np.ndarray, count: int) -> list[sparse.csr_array]:
    """Join each row to its nearest of anyone, of its own person, and of other people."""
    blocks = []
    for start in range(0, len(rows), _BLOCK):
        distances = euclidean_distances(rows[start : start + _BLOCK], rows, squared=True)
        np.fill_diagonal(distances[:, start:], np.inf)
        same = people[start : start + _BLOCK, None] == people
        blocks.append([_nearest(np.where(among, distances, np.inf), count) for among in (True, same, ~same)])
    return [sparse.vstack(parts, format="csr") for parts in zip(*blocks, strict=True)]


def margin_matrix(rows: np.ndarray, people: np.ndarray, n_neighbors: int, compactness: float) -> np.ndarray:
    """Give ``S_between - compactness · S_within``, each the weighted mean of its edges' outer products."""
    near, within, between = neighbour_graphs(rows, people, n_neighbors)
    membership = _OWN + (1 - _OWN) * (near * within).sum(axis=1) / np.maximum(near.sum(axis=1), 1)
    margins = np.zeros((rows.shape[1], rows.shape[1]))
    for edges, factor in ((between, 1), (within, -compactness)):
        if edges.nnz:
            graph = (edges + edges.T) * membership * membership[:, None]
            margins += 2 * factor / graph.sum() * rows.T @ (laplacian(graph) @ rows)
    return margins


class FuzzyMarginClassifier(ImageClassifier):
    """Fuzzy local graph embedding by the maximum margin criterion (Wan et al. 2017).

    One graph joins each sample to its nearest of the same person, and one to its nearest of other people.
    An edge weighs ``uᵢuⱼ``, where ``u = 0.51 + 0.49 s`` and ``s`` is the share of a sample's neighbours that
    show its own person. With ``S`` the scatter of a graph's edges, the orthonormal ``W`` maximises::

        tr Wᵀ(S_between - α S_within) W

    The answer is the person of the nearest sample after projection. Images have unit length.

    Parameters
    ----------
    image_shape, symmetric, blends, blend_weight
        As in `PatchCNRClassifier`. Virtual samples give a person with one photo a graph of their own.
    n_components : int
        The most columns of W.
    n_neighbors : int
        The neighbours of a sample, for its membership and in each graph.
    compactness : float
        α.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (3, 64))
    >>> FuzzyMarginClassifier(n_components=2).fit(faces, ["ann", "bob", "cy"]).predict(faces / 2).tolist()
    ['ann', 'bob', 'cy']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        n_components: Count = 50,
        n_neighbors: Count = 5,
        compactness: NonNegative = 1,
        symmetric: Flag = True,
        blends: CountOrZero = 3,
        blend_weight: Fraction = 0.9,
    ) -> None:
        self.image_shape = image_shape
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.compactness = compactness
        self.symmetric = symmetric
        self.blends = blends
        self.blend_weight = blend_weight

    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        images, self.people_ = add_virtual_samples(
            self._images(gallery), people, self.symmetric, self.blends, self.blend_weight
        )
        rows = normalize_rows(images.reshape(len(images), -1), "unit")
        rows[np.resize(~gallery.any(axis=1), len(rows))] = 0  # a black image's blends show only other people
        _, strengths, span = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
        span = span[: max(1, np.count_nonzero(strengths > _RANK_TOLERANCE * strengths[0]))]
        margins = margin_matrix(rows @ span.T, self.people_, self.n_neighbors, self.compactness)
        self.components_ = np.linalg.eigh(margins).eigenvectors[:, ::-1][:, : self.n_components].T @ span
        self.features_ = rows @ self.components_.T

    def _score(self, probes: np.ndarray) -> np.ndarray:
        projected = normalize_rows(probes, "unit") @ self.components_.T
        return best_by_person(-euclidean_distances(projected, self.features_), self.people_)
