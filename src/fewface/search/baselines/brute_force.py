"""Nearest neighbour by comparing a probe with every gallery image."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewface.search.base import GallerySearch, SearchResult
from fewface.search.metrics import Metric, distances_between, prepare_rows

_DISTANCES_PER_BLOCK = 2**23  # This limits the distances in memory at one time to about 32 MB.


class BruteForceClassifier(GallerySearch):
    """The exact nearest neighbour, ``argmin_r ρ(x, r)`` over the whole gallery.

    Parameters
    ----------
    metric : {"chi2", "cosine"}
        ρ: χ² for histograms, or one minus the cosine for signed features.

    Examples
    --------
    >>> BruteForceClassifier().fit([[9, 1], [1, 9]], ["ann", "bob"]).predict([[2, 7]]).tolist()
    ['bob']
    """

    def __init__(self, metric: Metric = "chi2") -> None:
        self.metric = metric

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the gallery."""
        self._store_gallery(X, y)
        return self

    def search(self, X: ArrayLike) -> SearchResult:
        """Find the nearest gallery image of each row of `X`."""
        blocks = [(block.argmin(axis=1), block.min(axis=1)) for block in self._distance_blocks(X)]
        index, distance = map(np.concatenate, zip(*blocks, strict=True))
        return SearchResult(index, distance, np.full(len(index), len(self.gallery_)))

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """Return minus the distance to each person's nearest image, as (n_probes, n_people)."""
        blocks = self._distance_blocks(X)
        people = np.searchsorted(self.classes_, self.labels_)
        order = np.argsort(people)
        person_starts = np.searchsorted(people[order], np.arange(len(self.classes_)))
        score_blocks = []
        for block in blocks:
            scores = -np.minimum.reduceat(block[:, order], person_starts, axis=1).astype(np.float64)
            # Raise the best score by the smallest float64 step, so that ties are broken as in `search`.
            winners = np.arange(len(block)), people[block.argmin(axis=1)]
            scores[winners] = np.nextafter(scores[winners], np.inf)
            score_blocks.append(scores)
        return np.concatenate(score_blocks)

    def _distance_blocks(self, X: ArrayLike) -> Iterator[np.ndarray]:
        """Check the probes, and return an iterator over blocks of their distances to the gallery."""
        probes = prepare_rows(self._check_probe_shape(X), self.metric)
        block_size = 1 + _DISTANCES_PER_BLOCK // len(self.gallery_)
        return (
            distances_between(probes[start : start + block_size], self.gallery_, self.metric)
            for start in range(0, len(probes), block_size)
        )
