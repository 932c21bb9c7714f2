"""A fast search of whole faces, which picks the images of a large gallery in which patches are matched."""

from typing import NamedTuple, Self

import numpy as np

from fewface.imaging.patches import unit_rows

_REGULARIZATION = 4  # Before whitening, this many times the mean variance is added in every direction.
_MAPS_PER_BLOCK = 32  # Few enough to stay in the CPU's cache.


def global_descriptors(coarse: np.ndarray) -> np.ndarray:
    """Return a descriptor of unit length for each quantized coarse map: ``(n, 32, 128)`` gives ``(n, 512)``.

    It is the left half of the sum of the map and its mirror image, at half the resolution. So a face and its
    mirror image have the same descriptor.
    """
    starts = range(0, len(coarse), _MAPS_PER_BLOCK)
    return np.concatenate([_describe_block(coarse[start : start + _MAPS_PER_BLOCK]) for start in starts])


def _describe_block(coarse: np.ndarray) -> np.ndarray:
    n, side, width = coarse.shape
    n_channels = width // side
    left, mirrored_right = coarse[..., : width // 2], coarse[..., : width // 2 - 1 : -1]
    folded = np.add(left, mirrored_right, dtype=np.float32)
    # Sum each two rows, and then each two neighbouring pixels.
    pixel_pairs = (folded[:, ::2] + folded[:, 1::2]).reshape(n, -1, 2, n_channels)
    return unit_rows((pixel_pairs[:, :, 0] + pixel_pairs[:, :, 1]).reshape(n, -1))


class DescriptorSearch(NamedTuple):
    """Compares global descriptors by their cosine, after whitening them by the gallery's scatter.

    Whitening plays down the directions in which all of the gallery's faces vary.

    >>> rows = np.random.default_rng(0).normal(size=(99, 50)).astype(np.float32)
    >>> int(DescriptorSearch.fit(rows).cosines(rows[7] + rows[8] / 2).argmax())
    7
    """

    mean: np.ndarray  # The gallery's mean descriptor.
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
        whitened = np.vecdot(self.whitening, descriptor - self.mean)
        return np.vecdot(self.rows, unit_rows(whitened[None]))
