"""The fast search that picks the images of a large gallery in which patches are looked for."""

from typing import NamedTuple, Self

import numpy as np

from fewface.imaging.patches import unit_rows

_SMOOTHING = 4  # times the mean variance, added in every direction
_BLOCK = 32  # maps, which stay in the cache


def outlines(coarse: np.ndarray) -> np.ndarray:
    """What each coarse map's levels share with their mirror image, at half the resolution, as a unit row."""
    return np.concatenate(
        [_outlines(coarse[first : first + _BLOCK]) for first in range(0, len(coarse), _BLOCK)]
    )


def _outlines(coarse: np.ndarray) -> np.ndarray:
    n, side, width = coarse.shape
    half = np.add(coarse[..., : width // 2], coarse[..., : width // 2 - 1 : -1], dtype=np.float32)
    rows = (half[:, ::2] + half[:, 1::2]).reshape(n, -1, 2, width // side)
    return unit_rows((rows[:, :, 0] + rows[:, :, 1]).reshape(n, -1))


class OutlineSearch(NamedTuple):
    """The cosine of outlines, once the ways in which all of a gallery's faces vary have been played down.

    >>> rows = np.random.default_rng(0).normal(size=(99, 50)).astype(np.float32)
    >>> int(OutlineSearch.of(rows).cosines(rows[7] + rows[8] / 2).argmax())
    7
    """

    mean: np.ndarray
    whitening: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, outlines: np.ndarray) -> Self:
        mean = outlines.mean(axis=0)
        centred = outlines - mean
        scatter = centred.T @ centred
        scatter[np.diag_indices_from(scatter)] += _SMOOTHING * scatter.diagonal().mean() + 1e-6
        whitening = np.linalg.inv(np.linalg.cholesky(scatter))
        return cls(mean, whitening, unit_rows(centred @ whitening.T))

    def cosines(self, outline: np.ndarray) -> np.ndarray:
        """With each of the gallery's. A matrix product's threads would fight those of the probes."""
        return np.vecdot(self.rows, unit_rows(np.vecdot(self.whitening, outline - self.mean)[None]))
