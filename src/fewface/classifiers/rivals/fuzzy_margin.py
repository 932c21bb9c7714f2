"""Fuzzy maximum margin embedding: a linear projection that separates people, then nearest neighbour."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.metrics.pairwise import euclidean_distances

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.grouping import best_by_person
from fewface.imaging.patches import normalize_rows
from fewface.imaging.virtual import add_virtual_samples
from fewface.param_validation import Count, CountOrZero, Flag, Fraction, NonNegative, Shape

_BLOCK_SIZE = 256  # To limit memory, distances to all samples are computed for this many at a time.
_MIN_MEMBERSHIP = 0.51  # Fuzzy k-nearest neighbours give a sample at least this membership of its class.
# Virtual samples are float32, so a singular value below this share of the largest is rounding error.
_RANK_TOLERANCE = 1e-6


def _nearest_mask(distances: np.ndarray, count: int) -> sparse.csr_array:
    """Return a mask of the `count` smallest finite distances in each row. Of equal ones, the first is taken.

    This overwrites `distances`.
    """
    mask = np.zeros(distances.shape, bool)
    rows = np.arange(len(distances))
    for _ in range(min(count, distances.shape[1])):
        nearest = rows, distances.argmin(axis=1)
        mask[nearest] |= np.isfinite(distances[nearest])
        distances[nearest] = np.inf
    return sparse.csr_array(mask)


def neighbour_graphs(rows: np.ndarray, people: np.ndarray, count: int) -> list[sparse.csr_array]:
    """Return three directed graphs that join each row to its `count` nearest neighbours.

    The neighbours are taken from all rows, from those of the same person, and from those of other people.
    """
    blocks = []
    for start in range(0, len(rows), _BLOCK_SIZE):
        distances = euclidean_distances(rows[start : start + _BLOCK_SIZE], rows, squared=True)
        np.fill_diagonal(distances[:, start:], np.inf)
        same_person = people[start : start + _BLOCK_SIZE, None] == people
        candidates = (True, same_person, ~same_person)
        blocks.append([_nearest_mask(np.where(mask, distances, np.inf), count) for mask in candidates])
    return [sparse.vstack(parts, format="csr") for parts in zip(*blocks, strict=True)]


def margin_matrix(rows: np.ndarray, people: np.ndarray, n_neighbors: int, compactness: float) -> np.ndarray:
    """Return ``S_between - compactness · S_within``.

    Each ``S`` is the weighted mean, over a graph's edges, of the outer product of the two rows' difference.
    """
    nearest, within, between = neighbour_graphs(rows, people, n_neighbors)
    n_same_person = (nearest * within).sum(axis=1)
    membership = _MIN_MEMBERSHIP + (1 - _MIN_MEMBERSHIP) * n_same_person / np.maximum(nearest.sum(axis=1), 1)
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
    show its own person. With ``S`` the scatter of a graph's edges, the orthonormal ``W`` maximizes::

        tr Wᵀ(S_between - α S_within) W

    The prediction is the person of the nearest sample after projection. Images have unit length.

    Parameters
    ----------
    image_shape, symmetric, blends, blend_weight
        As in `PatchCNRClassifier`. Virtual samples give a person with one photo a graph of their own.
    n_components : int
        The maximum number of columns of W.
    n_neighbors : int
        The number of neighbours of a sample, for its membership and in each graph.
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
            self._as_images(gallery), people, self.symmetric, self.blends, self.blend_weight
        )
        rows = normalize_rows(images.reshape(len(images), -1), "unit")
        # The blends of a black image would show only other people, so they are made black too.
        rows[np.resize(~gallery.any(axis=1), len(rows))] = 0
        _, singular_values, basis = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
        basis = basis[: max(1, np.count_nonzero(singular_values > _RANK_TOLERANCE * singular_values[0]))]
        margins = margin_matrix(rows @ basis.T, self.people_, self.n_neighbors, self.compactness)
        self.components_ = np.linalg.eigh(margins).eigenvectors[:, ::-1][:, : self.n_components].T @ basis
        self.features_ = rows @ self.components_.T

    def _score(self, probes: np.ndarray) -> np.ndarray:
        projected = normalize_rows(probes, "unit") @ self.components_.T
        return best_by_person(-euclidean_distances(projected, self.features_), self.people_)
