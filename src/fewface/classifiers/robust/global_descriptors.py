"""A fast search of whole faces, which picks the images of a large gallery that are worth screening."""

from typing import NamedTuple, Self

import numpy as np

from fewface.classifiers.robust.kernels import COARSE_SIDE
from fewface.imaging.patches import unit_rows

# These three were chosen for how often the search keeps the right image, on LFW's development half.
_CELLS = 12  # The number of histogram cells along each side of a map.
_CELL_SIGMA = 1.3  # The width of the Gaussian with which a cell pools the map, in coarse pixels.
_REGULARIZATION = 1  # Before whitening, this many times the mean variance is added in every direction.

_MAPS_PER_BLOCK = 32  # Few enough to stay in the CPU's cache.

_CELL_CENTRES = (np.arange(_CELLS) + 0.5) * COARSE_SIDE / _CELLS - 0.5
_DISTANCES = np.arange(COARSE_SIDE) - _CELL_CENTRES[:, None]
# These matrices pool a map into cells, from the left and from the right. A pixel has four channels.
_POOL_ROWS = np.exp(-0.5 * (_DISTANCES / _CELL_SIGMA) ** 2).round(6).astype(np.float32)
_POOL_COLUMNS = np.kron(_POOL_ROWS.T, np.eye(4, dtype=np.float32))


def global_descriptors(coarse: np.ndarray) -> np.ndarray:
    """Return a descriptor of unit length for each quantized coarse map: ``(n, 32, 128)`` gives ``(n, 576)``.

    It holds the square roots of histograms, in which each cell sums the positive and the negative values of
    each channel separately. Unlike the signed values, those sums change little when a face moves slightly.
    The two halves of the face are added, so a face and its mirror image have the same descriptor.
    """
    starts = range(0, len(coarse), _MAPS_PER_BLOCK)
    return np.concatenate([_describe_block(coarse[start : start + _MAPS_PER_BLOCK]) for start in starts])


def _describe_block(coarse: np.ndarray) -> np.ndarray:
    rectified = np.maximum(np.stack([coarse, -coarse], axis=1, dtype=np.float32), 0)
    histograms = np.sqrt(_POOL_ROWS @ rectified @ _POOL_COLUMNS)
    left, right = np.split(histograms, 2, axis=-1)
    return unit_rows((left + right[..., ::-1]).reshape(len(coarse), -1))


class DescriptorSearch(NamedTuple):
    """Compares global descriptors by their cosine, after whitening them by the gallery's scatter.

    Whitening plays down the directions in which all of the gallery's faces vary.

    >>> rows = np.random.default_rng(0).normal(size=(99, 50)).astype(np.float32)
    >>> int(DescriptorSearch.fit(rows).cosines(rows[7] + rows[8] / 2).argmax())
    7
    """

    mean_descriptor: np.ndarray  # That of the gallery.
    whitening: np.ndarray  # The matrix that whitens a centred descriptor from the left.
    rows: np.ndarray  # The gallery's whitened descriptors, at unit length.

    @classmethod
    def fit(cls, descriptors: np.ndarray) -> Self:
        """Return the search over a gallery's descriptors ``(n_images, n_features)``."""
        mean = descriptors.mean(axis=0)
        centred = descriptors - mean
        scatter = centred.T @ centred
        scatter[np.diag_indices_from(scatter)] += _REGULARIZATION * scatter.diagonal().mean() + 1e-6
        whitening = np.linalg.inv(np.linalg.cholesky(scatter))
        return cls(mean, whitening, unit_rows(centred @ whitening.T))

    def cosines(self, descriptor: np.ndarray) -> np.ndarray:
        """Return the cosine of one probe's descriptor with that of each gallery image."""
        # A matrix product would start BLAS threads, which would compete with the threads that score probes.
        whitened = np.vecdot(self.whitening, descriptor - self.mean_descriptor)
        return np.vecdot(self.rows, unit_rows(whitened[None]))
