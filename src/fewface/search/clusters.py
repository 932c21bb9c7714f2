"""K-means clustering of a gallery's feature vectors."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from threadpoolctl import ThreadpoolController

from fewface.errors import InputError

_THREAD_POOLS = ThreadpoolController()


def cluster_gallery(
    X: np.ndarray, n_clusters: int, random_state: int = 0, unit_length: bool = False
) -> np.ndarray:
    """Return the K-means cluster of each row of `X`. Clusters are numbered from 0, and none is empty.

    There are fewer than `n_clusters` if `X` has fewer distinct rows. `unit_length` scales the rows to length
    1 first, which suits the cosine distance.

    >>> len(set(cluster_gallery(np.array([[0, 1], [0, 1], [5, 0]]), n_clusters=10)))
    2
    """
    if n_clusters < 1:
        raise InputError(f"n_clusters must be at least 1, not {n_clusters}.")
    rows = np.asarray(X, np.float32)
    kmeans = KMeans(min(n_clusters, len(rows)), n_init=1, random_state=random_state)
    # With several threads the order of the sums would vary, and with it the cluster of a borderline row.
    with _THREAD_POOLS.limit(limits=1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = kmeans.fit_predict(normalize(rows) if unit_length else rows)
    return np.unique(labels, return_inverse=True)[1]
