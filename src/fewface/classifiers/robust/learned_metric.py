"""A similarity of whole faces that robust CNR learns from generic people."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fewface.imaging.patches import normalize_rows

_MAX_COMPONENTS = 400  # The metric is learned in at most this many principal components.
_PEOPLE_FOR_HALF_TRUST = 300  # The number of people with several photos at which `trust` is 0.5.
_REGULARIZATION = 0.1  # This share of the mean within-person variance is added in every direction.
_MIN_IDENTITY_SHARE = 0.05  # At least this share of each axis's variance is attributed to identity.


class LearnedMetric:
    """A cosine similarity that stresses the directions in which people differ more than their photos do.

    It is fitted on feature vectors and the person of each. In their leading principal components, the
    within-person variation is whitened. A principal axis of the result with the variance ``v`` is then
    weighted by ``√(1 - 1/v)``, since the share ``1 - 1/v`` of that variance is due to identity.

    A metric from few people is unreliable, so callers multiply the cosine by `trust`, which grows from 0 to 1
    with the number of people.

    >>> rng = np.random.default_rng(0)
    >>> people = np.repeat(np.arange(100), 4)  # People differ in the first feature, and photos in the second.
    >>> rows = np.column_stack([rng.normal(size=100)[people], rng.normal(size=400)])
    >>> one, other = LearnedMetric(rows, people).embed(np.array([[1.0, 1], [1, -1]]))
    >>> bool(one @ other > 0.95)
    True
    """

    def __init__(self, rows: np.ndarray, labels: np.ndarray) -> None:
        _, person, counts = np.unique(labels, return_inverse=True, return_counts=True)
        n_with_several_photos = np.sum(counts > 1)
        self.trust = float(n_with_several_photos / (n_with_several_photos + _PEOPLE_FOR_HALF_TRUST))

        self._mean = rows.mean(axis=0)
        centred = rows - self._mean
        degrees_of_freedom = len(rows) - len(counts)  # Of the within-person variation.
        # With more components than this, chance would decide in which of them people seem not to vary.
        n_components = min(max(2, degrees_of_freedom // 4), _MAX_COMPONENTS, *rows.shape)
        components = randomized_svd(centred, n_components, n_iter=2, random_state=0)[2].T
        points = (centred @ components).astype(np.float64)

        # Whiten the variation of each person's photos around their mean.
        sums = np.zeros((len(counts), n_components))
        np.add.at(sums, person, points)
        deviations = points - (sums / counts[:, None])[person]
        within, within_axes = np.linalg.eigh(deviations.T @ deviations / degrees_of_freedom)
        whitening = within_axes / np.sqrt(within.clip(0) + _REGULARIZATION * within.mean() + 1e-12)
        points = points @ whitening

        # Weight each axis by the share of its variance that is due to identity.
        variances, axes = np.linalg.eigh(points.T @ points / len(rows))
        identity_shares = (1 - 1 / variances.clip(1)).clip(_MIN_IDENTITY_SHARE)
        self._projection = (components @ (whitening @ axes * np.sqrt(identity_shares))).astype(np.float32)

    def embed(self, rows: np.ndarray) -> np.ndarray:
        """Project feature vectors to rows of unit length, whose dot products are the learned cosines."""
        return normalize_rows((rows - self._mean) @ self._projection, "unit")
