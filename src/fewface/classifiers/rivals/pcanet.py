"""Two stages of principal-component filters, hashed and counted in blocks."""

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
from fewface.classifiers.scoring import Labelled
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Count, ParameterError, Shape

FilterSide = Annotated[int, Field(ge=3, le=31, strict=True)]
FilterCount = Annotated[int, Field(ge=1, le=12, strict=True)]

SILENT = 1e-6
"""A filter's response under this, to an image whose brightest pixel is 1, is rounding error."""

_PIXELS_A_BATCH = 2**13
_MAX_GENERIC = 1_500  # images; the whitening's time grows with their square
_DENSE = 32  # rows at once
_RANK_TOLERANCE = 1e-10  # a variance under this share of the largest is rounding, which whitening would swell


def batches(images: np.ndarray) -> Iterator[np.ndarray]:
    """Give the images a few at a time, in float32, each scaled so that its brightest pixel is 1."""
    size = max(1, _PIXELS_A_BATCH // images[0].size)
    for start in range(0, len(images), size):
        batch = images[start : start + size].astype(np.float64)
        peaks = np.abs(batch).max(axis=(1, 2), keepdims=True)
        yield (batch / np.where(peaks > 0, peaks, 1)).astype(np.float32)


def _windows(maps: np.ndarray, side: int) -> np.ndarray:
    """Give the window around each pixel as a column, ``(..., side², H·W)``, with zeros beyond the border."""
    *stack, height, width = maps.shape
    padded = np.pad(maps, [(0, 0)] * len(stack) + [(side // 2, (side - 1) // 2)] * 2)
    return sliding_window_view(padded, (height, width), axis=(-2, -1)).reshape(*stack, side**2, -1)


def learn_filters(stacks: Iterable[np.ndarray], side: int, count: int) -> np.ndarray:
    """Give the leading principal axes ``(count, side, side)`` of all windows, each less its own mean."""
    if count >= side**2:
        raise ParameterError(
            "n_filters", f"{side}x{side} pixels have {side**2 - 1} filters at most. Raise filter_size."
        )
    scatter, centring = np.zeros((side**2, side**2)), np.eye(side**2) - 1 / side**2
    for maps in stacks:
        windows = _windows(maps, side).reshape(-1, side**2, maps.shape[-2] * maps.shape[-1])
        scatter += (windows @ windows.mT).sum(axis=0)
    axes = np.linalg.eigh(centring @ scatter @ centring).eigenvectors[:, ::-1][:, :count].T @ centring
    return axes.reshape(count, side, side).astype(np.float32)


def responses(maps: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Correlate maps ``(..., H, W)`` with each filter, which gives ``(..., n_filters, H, W)``."""
    products = filters.reshape(len(filters), -1) @ _windows(maps, filters.shape[1])
    return products.reshape(*products.shape[:-1], *maps.shape[-2:])


def hashed_histograms(
    images: np.ndarray, first: np.ndarray, second: np.ndarray, block: tuple[int, int]
) -> sparse.csr_array:
    """Count, for each filter of the first stage and each block, the patterns of signs of the second."""
    down, across = (
        np.arange(side) * max(1, round(side / size)) // side
        for side, size in zip(images.shape[1:], block, strict=True)
    )
    blocks = down[:, None] * (across[-1] + 1) + across
    offsets = (blocks * len(first) + np.arange(len(first))[:, None, None]) << len(second)
    n_bins, parts = int(offsets.max()) + 2 ** len(second), []
    bits = 2 ** np.arange(len(second), dtype=np.uint16)[:, None, None]
    for batch in batches(images):
        signs = responses(responses(batch, first), second) > SILENT
        bins = offsets + (signs * bits).sum(axis=2, dtype=np.uint16)
        bins += n_bins * np.arange(len(batch))[:, None, None, None]
        counts = np.bincount(bins.ravel(), minlength=len(batch) * n_bins)
        filled = np.flatnonzero(counts > 0)
        places = (index.astype(np.int32) for index in np.divmod(filled, n_bins))
        parts.append(sparse.csr_array((counts[filled], tuple(places)), (len(batch), n_bins), np.float32))
    return sparse.vstack(parts, format="csr")


def shared_mass(probes: sparse.csr_array, gallery: sparse.csc_array) -> np.ndarray:
    """Give ``Σ aᵢbᵢ / (aᵢ + bᵢ)`` for all pairs of rows, from just the bins that both fill.

    χ² is ``Σa + Σb`` less four times this.
    """
    sums = np.empty((probes.shape[0], gallery.shape[0]))
    for row, start, stop in zip(sums, probes.indptr, probes.indptr[1:], strict=False):
        met = gallery[:, probes.indices[start:stop]]
        own = np.repeat(probes.data[start:stop], np.diff(met.indptr))
        row[:] = np.bincount(met.indices, own * met.data / (own + met.data), minlength=len(row))
    return sums


class PCANetClassifier(GenericLearner, ImageClassifier):
    """PCANet (Chan et al. 2015), with nearest neighbour.

    A stage's filters are the principal axes of its input's windows. Each map ``I ⋆ Wₗ`` of the first stage
    goes through the second, and the signs make one number a pixel::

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
        The filters of each stage.
    block : (height, width)
        About the size of a block, in pixels. Blocks tile the image.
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
        return hashed_histograms(self._images(rows), *self.filters_, self.block)

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: Labelled | None = None) -> None:
        rows = (
            np.vstack([gallery, generic[0][:: -(-len(generic[0]) // _MAX_GENERIC)]]) if generic else gallery
        )
        images, side = self._images(rows), self.filter_size
        first = learn_filters(batches(images), side, self.n_filters[0])
        second = learn_filters(
            (responses(batch, first) for batch in batches(images)), side, self.n_filters[1]
        )
        self.filters_, self.people_ = (first, second), people
        if self.n_components is None:
            self.features_ = self._histograms(gallery).tocsc()
            return
        histograms = self._histograms(rows)
        self.roots_ = histograms.astype(np.float64).sqrt()
        products = self._products(histograms)
        self.pca_ = KernelPCA(self.n_components, kernel="precomputed", eigen_solver="dense").fit(products)
        self.features_ = self._whitened(products[: len(gallery)])

    def _products(self, histograms: sparse.csr_array) -> np.ndarray:
        """Of square roots, with those learned from. A product of two sparse arrays would be far slower."""
        blocks = (histograms[start : start + _DENSE] for start in range(0, histograms.shape[0], _DENSE))
        return np.hstack(
            [self.roots_ @ block.astype(np.float64).sqrt().T.toarray(order="C") for block in blocks]
        ).T

    def _whitened(self, products: np.ndarray) -> np.ndarray:
        variances = self.pca_.eigenvalues_
        spreads = np.sqrt(np.where(variances > _RANK_TOLERANCE * variances[0], variances, np.inf))
        return normalize_rows(self.pca_.transform(products) / spreads, "unit")

    def _score(self, probes: np.ndarray) -> np.ndarray:
        histograms = self._histograms(probes)
        if self.n_components is None:
            mass = self.n_features_in_ * self.n_filters[0]  # of every image's histograms together
            scores = 4 * shared_mass(histograms, self.features_) / mass - 2
        else:
            scores = self._whitened(self._products(histograms)) @ self.features_.T
        return best_by_person(scores, self.people_)
