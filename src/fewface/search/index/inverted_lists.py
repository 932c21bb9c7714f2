"""A gallery's codes, laid out for searching.

In a large gallery, K-means groups the codes into *inverted lists*, and an approximate search reads only the
lists whose centroids are near the probe. A small gallery has one list and no centroids.
"""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from fewface.kernels.jit import as_read_only
from fewface.search.index.code_blocks import BLOCK_ROWS, CodeBlocks

MIN_IMAGES_FOR_LISTS = 5000
"""In a smaller gallery, one pass over all the codes is as fast as choosing among lists."""

_GROWTH_TO_RECLUSTER = 1.4  # About √2, so the centroids are learned again when the gallery has doubled.

# These limit the time of K-means: the images that it samples per list, and its iterations.
_KMEANS_SAMPLE_PER_LIST = 40
_KMEANS_ITERATIONS = 6

_ROWS_PER_BLOCK = 2**16  # Codes are assigned to lists this many at a time, to limit memory.


class EncodedImages(NamedTuple):
    """The codes of n images in gallery order, and their lists. This is the form that is updated and saved."""

    rows: np.ndarray  # (n,): each image's stored row (see `GalleryRows`).
    codes: np.ndarray  # (n, n_pairs)
    list_ids: np.ndarray  # (n,): each image's inverted list.
    centroids: np.ndarray  # The leading pairs of a code for each list, or no rows if there is only one list.

    @classmethod
    def empty(cls, n_pairs: int) -> Self:
        return cls(
            rows=np.arange(0),
            codes=np.empty((0, n_pairs), np.int32),
            list_ids=np.arange(0),
            centroids=np.empty((0, n_pairs), np.int32),
        )

    def extended(self, rows: np.ndarray, codes: np.ndarray, random_state: int) -> "EncodedImages":
        """Return a copy with more images. The lists are built again when the gallery has about doubled."""
        all_codes = np.concatenate([self.codes, codes])
        n = len(all_codes)
        n_lists = int(n**0.5) if n >= MIN_IMAGES_FOR_LISTS else 0
        with threadpool_limits(1):  # This gives the same lists at any thread count.
            if n_lists > _GROWTH_TO_RECLUSTER * len(self.centroids):
                centroids = _learn_centroids(all_codes, n_lists, random_state)
                list_ids = _assign_to_lists(all_codes, centroids)
            else:
                centroids = self.centroids
                list_ids = np.concatenate([self.list_ids, _assign_to_lists(codes, centroids)])
        return EncodedImages(np.concatenate([self.rows, rows]), all_codes, list_ids, centroids)

    def subset(self, mask: np.ndarray) -> "EncodedImages":
        """Return the images that a boolean `mask` selects, with the same centroids."""
        return EncodedImages(self.rows[mask], self.codes[mask], self.list_ids[mask], self.centroids)


def _kmeans_features(codes: np.ndarray) -> np.ndarray:
    """Return the numbers of each code in float32."""
    return np.ascontiguousarray(codes).view(np.int16).astype(np.float32)


def _learn_centroids(codes: np.ndarray, n_lists: int, random_state: int) -> np.ndarray:
    """Return the K-means centroids of a sample of `codes`, as rows of pairs."""
    order = np.random.default_rng(random_state).permutation(len(codes))
    sample = codes[order[: _KMEANS_SAMPLE_PER_LIST * n_lists]]
    kmeans = KMeans(n_lists, init="random", n_init=1, max_iter=_KMEANS_ITERATIONS, random_state=random_state)
    # Duplicate images can leave some lists empty. That is harmless, but K-means warns of it.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kmeans.fit(_kmeans_features(sample))
    return np.rint(kmeans.cluster_centers_).astype(np.int16, "C").view(np.int32)


def _assign_to_lists(codes: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return the number of each code's nearest centroid, or 0 if there are no centroids."""
    list_ids = np.zeros(len(codes), np.int64)
    if len(centroids) == 0:
        return list_ids
    for start in range(0, len(codes), _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        features = _kmeans_features(codes[block, : centroids.shape[1]])
        list_ids[block] = pairwise_distances_argmin(features, _kmeans_features(centroids))
    return list_ids


class InvertedLists(NamedTuple):
    """The codes sorted by list. This is the form that is searched.

    Each image has one *slot*, and each list is padded with empty slots so that it fills whole blocks.
    """

    rows: np.ndarray  # (n_slots,): the stored row of each slot's image, or -1 if the slot is empty.
    codes: np.ndarray  # (n_slots, n_pairs)
    blocks: CodeBlocks  # The same codes in int8.
    block_starts: np.ndarray  # List i has the blocks from block_starts[i] up to block_starts[i + 1].
    centroids: np.ndarray  # As in `EncodedImages`.

    @classmethod
    def from_images(cls, images: EncodedImages) -> Self:
        sizes = np.bincount(images.list_ids, minlength=len(images.centroids))
        block_starts = np.r_[0, np.cumsum((sizes + BLOCK_ROWS - 1) // BLOCK_ROWS)]
        # An image's slot is its rank in the order of the lists, plus the padding of all earlier lists.
        earlier_padding = BLOCK_ROWS * block_starts[:-1] - (np.cumsum(sizes) - sizes)
        order = np.argsort(images.list_ids, kind="stable")
        slots = np.empty_like(images.list_ids)
        slots[order] = np.arange(len(slots)) + earlier_padding.repeat(sizes)
        # With an odd number of blocks, the steps of one block do not compete for the same sets of the cache.
        rows = np.full(BLOCK_ROWS * (block_starts[-1] | 1), -1)
        rows[slots] = images.rows
        codes = np.zeros((len(rows), images.codes.shape[1]), np.int32)
        codes[slots] = images.codes
        return cls(
            rows=as_read_only(rows, np.int64),
            codes=as_read_only(codes, np.int32),
            blocks=CodeBlocks.from_codes(codes, is_empty=rows < 0),
            block_starts=as_read_only(block_starts, np.int64),
            centroids=as_read_only(images.centroids, np.int32),
        )

    def to_images(self) -> EncodedImages:
        """Return the images in gallery order. This is the inverse of `from_images`."""
        n_empty = np.sum(self.rows < 0)
        slots = np.argsort(self.rows)[n_empty:]
        list_ids = np.searchsorted(self.block_starts, slots // BLOCK_ROWS, side="right") - 1
        return EncodedImages(self.rows[slots], self.codes[slots], list_ids, self.centroids)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the images, since unpickled blocks would not start at a cache line."""
        return InvertedLists.from_images, (self.to_images(),)
