"""A likeness of whole faces that is learned from generic people."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fewface.imaging.patches import normalize_rows

_COMPONENTS = 400
_HALF_TRUST = 300  # people with several photos
_SMOOTHING = 0.1  # of the mean variance within people, added in every direction
_LEAST_SHARE = 0.05  # of an axis's variance that counts as identity


class LearnedMetric:
    """The cosine in a space where one person's photos vary alike in all directions, and identity is stressed.

    In the leading principal components, the variation within people is whitened. A principal axis of the
    result with the variance ``v`` is then weighted by ``√(1 - 1/v)``, since ``1 - 1/v`` of it is identity.
    Few people teach little, so the cosine is shrunk by `trust`, which grows with them from 0 to 1.

    >>> rng = np.random.default_rng(0)
    >>> people = np.repeat(np.arange(100), 4)  # who differ in the first value, while photos do in the second
    >>> rows = np.column_stack([rng.normal(size=100)[people], rng.normal(size=400)])
    >>> one, other = LearnedMetric(rows, people).embed(np.array([[1.0, 1], [1, -1]]))
    >>> bool(one @ other > 0.95)
    True
    """

    def __init__(self, rows: np.ndarray, labels: np.ndarray) -> None:
        _, person, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self._mean, freedom = rows.mean(axis=0), len(rows) - len(counts)
        self.trust = float(np.sum(counts > 1) / (np.sum(counts > 1) + _HALF_TRUST))
        centred = rows - self._mean
        # With more components than this, chance would decide in which of them people seem not to vary.
        n_components = min(max(2, freedom // 4), _COMPONENTS, *rows.shape)
        axes = randomized_svd(centred, n_components, n_iter=2, random_state=0)[2].T
        points = (centred @ axes).astype(np.float64)
        sums = np.zeros((len(counts), n_components))
        np.add.at(sums, person, points)
        changes = points - (sums / counts[:, None])[person]
        within, directions = np.linalg.eigh(changes.T @ changes / freedom)
        whitening = directions / np.sqrt(within.clip(0) + _SMOOTHING * within.mean() + 1e-12)
        points = points @ whitening
        total, directions = np.linalg.eigh(points.T @ points / len(rows))
        shares = (1 - 1 / total.clip(1)).clip(_LEAST_SHARE)
        self._projection = (axes @ (whitening @ directions * np.sqrt(shares))).astype(np.float32)

    def embed(self, rows: np.ndarray) -> np.ndarray:
        """Rows of unit length, whose products are the cosines."""
        return normalize_rows((rows - self._mean) @ self._projection, "unit")
