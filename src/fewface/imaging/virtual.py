"""Virtual gallery samples: symmetric faces, and blends with other people."""

from typing import NamedTuple

import numpy as np

from fewface.errors import InputError
from fewface.imaging.patches import Normalization, patch_rows

_BLOCK_SIZE = 512  # The number of images whose distances to the whole gallery are in memory at once.


class Patching(NamedTuple):
    """CNR's settings for turning grey images into feature vectors.

    `grid` and `normalize` are the arguments of `patch_rows`. The others are those of `add_virtual_samples`.
    """

    grid: tuple[int, int]
    normalize: Normalization
    symmetric: bool
    blends: int
    blend_weight: float

    def with_virtual_samples(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a gallery's images and labels with their virtual samples added."""
        return add_virtual_samples(images, labels, self.symmetric, self.blends, self.blend_weight)

    def rows(self, images: np.ndarray) -> np.ndarray:
        """Return a feature vector for each image of a stack (n, height, width)."""
        return patch_rows(images, self.grid, self.normalize)

    def gallery(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the feature vectors and labels of a gallery's images and of their virtual samples."""
        images, labels = self.with_virtual_samples(images, labels)
        return self.rows(images), labels


def add_virtual_samples(
    images: np.ndarray, labels: np.ndarray, symmetric: bool = True, blends: int = 3, blend_weight: float = 0.9
) -> tuple[np.ndarray, np.ndarray]:
    """Extend a gallery ``(n, H, W)`` with virtual samples, each labelled as the image that it comes from.

    The result holds blocks of n float32 images: the originals, the left-symmetric faces, the
    right-symmetric faces, then each blend. Sample k of image i is therefore row ``k * n + i``.

    Blend j of image ``a`` is ``blend_weight * a + (1 - blend_weight) * b``, where ``b`` is the j-th nearest
    image of another person. Partners repeat when there are too few; with none, ``b`` is ``a``.

    >>> images, labels = add_virtual_samples(np.array([[[0, 4, 8]], [[8, 8, 8]]]), ["a", "b"], True, 1, 0.75)
    >>> images[labels == "a", 0].tolist()
    [[0.0, 4.0, 8.0], [0.0, 4.0, 0.0], [8.0, 4.0, 8.0], [2.0, 5.0, 8.0]]
    """
    images, labels = np.asarray(images, dtype=np.float32), np.asarray(labels)
    if images.ndim != 3 or len(images) != len(labels):
        raise InputError(
            f"Give images as (n, height, width) with n labels, not {images.shape} with {len(labels)} labels."
        )
    if blends < 0 or not 0 <= blend_weight <= 1:
        raise InputError(
            f"blends must be 0 or more and blend_weight from 0 to 1, not {blends} and {blend_weight}."
        )
    blocks = [images]
    if symmetric:
        on_left = np.arange(images.shape[2]) < images.shape[2] // 2
        mirrored = images[:, :, ::-1]
        blocks += [np.where(on_left, images, mirrored), np.where(on_left, mirrored, images)]
    if blends:
        for partners in _nearest_of_other_people(images, labels, blends).T:
            blocks.append(blend_weight * images + (1 - blend_weight) * images[partners])
    return np.concatenate(blocks, dtype=np.float32), np.tile(labels, len(blocks))


def _nearest_of_other_people(images: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return, for each image, the indices of the `count` nearest images of other people.

    Of two equally near images, the earlier comes first.
    """
    rows = images.reshape(len(images), -1).astype(np.float64)
    squared_norms = np.vecdot(rows, rows)
    partners = np.empty((len(rows), count), dtype=np.intp)
    for start in range(0, len(rows), _BLOCK_SIZE):
        # These are the squared distances, minus a term that is constant along each row.
        distances = squared_norms - 2 * rows[start : start + _BLOCK_SIZE] @ rows.T
        for index, order in enumerate(np.argsort(distances, axis=1, kind="stable"), start):
            others = order[labels[order] != labels[index]]
            partners[index] = np.resize(others, count) if len(others) else index
    return partners
