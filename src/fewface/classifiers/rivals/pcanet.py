"""PCANet: two stages of principal-component filters, then binary hashing and histograms in blocks."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field
from scipy import sparse
from sklearn.decomposition import KernelPCA

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.grouping import best_by_person
from fewface.classifiers.scoring import LabelledRows
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Count, ParameterError, Shape

FilterSide = Annotated[int, Field(ge=3, le=31, strict=True)]
FilterCount = Annotated[int, Field(ge=1, le=12, strict=True)]

RESPONSE_TOLERANCE = 1e-6
"""A filter response below this, for an image whose brightest pixel is 1, is rounding error."""

_PIXELS_PER_BATCH = 2**13  # Filtering copies each pixel's window, so batches are small to limit memory.
_MAX_GENERIC_IMAGES = 1_500  # The whitening's time grows with the square of the number of images.
_DENSE_BLOCK_SIZE = 32  # To limit memory, sparse histograms are made dense this many at a time.
# A variance below this share of the largest is rounding error, which whitening would amplify.
_RANK_TOLERANCE = 1e-10


def scaled_batches(images: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the images in small float32 batches, each image scaled so that its brightest pixel is 1."""
    size = max(1, _PIXELS_PER_BATCH // images[0].size)
    for start in range(0, len(images), size):
        batch = images[start : start + size].astype(np.float64)
        peaks = np.abs(batch).max(axis=(1, 2), keepdims=True)
        yield (batch / np.where(peaks > 0, peaks, 1)).astype(np.float32)


def _windows(maps: np.ndarray, side: int) -> np.ndarray:
    """Return the window around each pixel as a column, ``(..., side², H·W)``, with zeros past the border."""
    *leading_shape, height, width = maps.shape
    border = side // 2, (side - 1) // 2
    padded = np.pad(maps, [(0, 0)] * len(leading_shape) + [border, border])
    return sliding_window_view(padded, (height, width), axis=(-2, -1)).reshape(*leading_shape, side**2, -1)


def learn_filters(batches: Iterable[np.ndarray], side: int, count: int) -> np.ndarray:
    """Return the leading principal axes of all windows in the batches, as filters ``(count, side, side)``.

    Each window's mean is subtracted from it first.
    """
    if count >= side**2:
        raise ParameterError(
            "n_filters", f"{side}x{side} pixels have {side**2 - 1} filters at most. Raise filter_size."
        )
    scatter = np.zeros((side**2, side**2))
    centring = np.eye(side**2) - 1 / side**2
    for maps in batches:
        windows = _windows(maps, side).reshape(-1, side**2, maps.shape[-2] * maps.shape[-1])
        scatter += (windows @ windows.mT).sum(axis=0)
    axes = np.linalg.eigh(centring @ scatter @ centring).eigenvectors[:, ::-1][:, :count].T @ centring
    return axes.reshape(count, side, side).astype(np.float32)


def filter_responses(maps: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Return the correlation of the maps ``(..., H, W)`` with each filter, as ``(..., n_filters, H, W)``."""
    products = filters.reshape(len(filters), -1) @ _windows(maps, filters.shape[1])
    return products.reshape(*products.shape[:-1], *maps.shape[-2:])


def hashed_histograms(
    images: np.ndarray, first_filters: np.ndarray, second_filters: np.ndarray, block: tuple[int, int]
) -> sparse.csr_array:
    """Return PCANet's features, as one sparse row for each image.

    The signs of the second stage's responses hash each pixel to an integer. A row holds a histogram of those
    integers for each block and each filter of the first stage.
    """
    n_first, n_second = len(first_filters), len(second_filters)
    block_rows, block_columns = (
        np.arange(side) * max(1, round(side / size)) // side
        for side, size in zip(images.shape[1:], block, strict=True)
    )
    block_of_pixel = block_rows[:, None] * (block_columns[-1] + 1) + block_columns
    # The first bin of the histogram to which each first-stage filter and pixel belongs.
    offsets = (block_of_pixel * n_first + np.arange(n_first)[:, None, None]) << n_second
    n_bins = int(offsets.max()) + 2**n_second
    bit_values = 2 ** np.arange(n_second, dtype=np.uint16)[:, None, None]
    histograms = []
    for batch in scaled_batches(images):
        signs = filter_responses(filter_responses(batch, first_filters), second_filters) > RESPONSE_TOLERANCE
        bins = offsets + (signs * bit_values).sum(axis=2, dtype=np.uint16)
        bins += n_bins * np.arange(len(batch))[:, None, None, None]
        counts = np.bincount(bins.ravel(), minlength=len(batch) * n_bins)
        filled = np.flatnonzero(counts > 0)
        coordinates = tuple(index.astype(np.int32) for index in np.divmod(filled, n_bins))
        histograms.append(sparse.csr_array((counts[filled], coordinates), (len(batch), n_bins), np.float32))
    return sparse.vstack(histograms, format="csr")


def histogram_overlap(probes: sparse.csr_array, gallery: sparse.csc_array) -> np.ndarray:
    """Return ``Σ aᵢbᵢ / (aᵢ + bᵢ)`` for each probe ``a`` and gallery row ``b``.

    Only the bins that both fill are visited. The χ² distance is ``Σa + Σb`` minus four times this.
    """
    overlaps = np.empty((probes.shape[0], gallery.shape[0]))
    for row, start, stop in zip(overlaps, probes.indptr, probes.indptr[1:], strict=False):
        shared_bins = gallery[:, probes.indices[start:stop]]
        probe_counts = np.repeat(probes.data[start:stop], np.diff(shared_bins.indptr))
        terms = probe_counts * shared_bins.data / (probe_counts + shared_bins.data)
        row[:] = np.bincount(shared_bins.indices, terms, minlength=len(row))
    return overlaps


class PCANetClassifier(GenericLearner, ImageClassifier):
    """PCANet (Chan et al. 2015), with nearest neighbour.

    A stage's filters are the principal axes of its input's windows. Each map ``I ⋆ Wₗ`` of the first stage
    goes through the second, and the signs make one number per pixel::

        Tₗ = Σₖ 2ᵏ [I ⋆ Wₗ ⋆ Vₖ > 0]

    The features are the histograms of every ``Tₗ`` in blocks, and the distance is the mean of their χ².
    Filters and whitening are learned from the gallery and any generic people, without labels.

    Parameters
    ----------
    image_shape : (height, width), optional
        The shape of the flattened grey images; square if omitted.
    filter_size : int
        The side of a filter, in pixels.
    n_filters : (int, int)
        The number of filters in each stage.
    block : (height, width)
        The approximate size of a block, in pixels. Blocks tile the image.
    n_components : int, optional
        If given, the score is instead the cosine between the features' square roots, in at most this many
        whitened principal components.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (2, 16 * 16))
    >>> PCANetClassifier().fit(faces, ["ann", "bob"]).predict(faces / 4 + 100).tolist()
    ['ann', 'bob']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        filter_size: FilterSide = 5,
        n_filters: tuple[FilterCount, FilterCount] = (8, 8),
        block: Shape = (8, 6),
        n_components: Count | None = None,
    ) -> None:
        self.image_shape = image_shape
        self.filter_size = filter_size
        self.n_filters = n_filters
        self.block = block
        self.n_components = n_components

    def _histograms(self, rows: np.ndarray) -> sparse.csr_array:
        return hashed_histograms(self._as_images(rows), *self.filters_, self.block)

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None = None) -> None:
        training_rows = gallery
        if generic:
            generic_rows, _ = generic
            stride = math.ceil(len(generic_rows) / _MAX_GENERIC_IMAGES)
            training_rows = np.vstack([gallery, generic_rows[::stride]])
        self.filters_ = self._learn_both_stages(self._as_images(training_rows))
        self.people_ = people
        if self.n_components is None:
            self.features_ = self._histograms(gallery).tocsc()
            return
        histograms = self._histograms(training_rows)
        self.roots_ = histograms.astype(np.float64).sqrt()
        products = self._kernel_rows(histograms)
        self.pca_ = KernelPCA(self.n_components, kernel="precomputed", eigen_solver="dense").fit(products)
        self.features_ = self._whitened(products[: len(gallery)])

    def _learn_both_stages(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first stage's filters, and the second's, which are learned from the first's output."""
        first = learn_filters(scaled_batches(images), self.filter_size, self.n_filters[0])
        first_outputs = (filter_responses(batch, first) for batch in scaled_batches(images))
        return first, learn_filters(first_outputs, self.filter_size, self.n_filters[1])

    def _kernel_rows(self, histograms: sparse.csr_array) -> np.ndarray:
        """Return the inner products of the histograms' square roots with those of the training images.

        The histograms are made dense in blocks, since a product of two sparse arrays would be far slower.
        """
        products = []
        for start in range(0, histograms.shape[0], _DENSE_BLOCK_SIZE):
            roots = histograms[start : start + _DENSE_BLOCK_SIZE].astype(np.float64).sqrt()
            products.append(self.roots_ @ roots.T.toarray(order="C"))
        return np.hstack(products).T

    def _whitened(self, products: np.ndarray) -> np.ndarray:
        """Return the whitened principal components of `_kernel_rows`' output, scaled to unit length."""
        variances = self.pca_.eigenvalues_
        deviations = np.sqrt(np.where(variances > _RANK_TOLERANCE * variances[0], variances, np.inf))
        return normalize_rows(self.pca_.transform(products) / deviations, "unit")

    def _score(self, probes: np.ndarray) -> np.ndarray:
        histograms = self._histograms(probes)
        if self.n_components is None:
            total_count = self.n_features_in_ * self.n_filters[0]  # Every image's histograms sum to this.
            scores = 4 * histogram_overlap(histograms, self.features_) / total_count - 2
        else:
            scores = self._whitened(self._kernel_rows(histograms)) @ self.features_.T
        return best_by_person(scores, self.people_)
