"""Finding each patch of a probe in the gradient maps of gallery views: its images and their mirror images.

A *shift* is how far (down, across) from its own place a patch was found, in pixels of the coarse map.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from fewface.classifiers.robust import kernels as kernels
from fewface.classifiers.robust.kernels import CELL, CELLS, GRID, PATCHES, TOGETHER
from fewface.kernels.jit import aligned, frozen, in_threads
from fewface.kernels.simd import LANES

_SHIFT_COST = 0.001  # cosine lost for each squared coarse pixel that a patch moves
_DISAGREEMENT = 2.0  # coarse pixels between two shifts, as the width of a Gaussian
_LONGEST = 32_000  # of a whole map in integers
_FAINT = 400  # added to its squared length, so that rounding errors in a flat one stay small

# Rotations of the channels, after which a mirror image's rows are those of the image read backwards.
_TURNS = {
    2: frozen(np.array([[1, -1], [1, 1]]) / 2**0.5),
    4: frozen(np.array([[1, 0, 0, -1], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, -1, 0]]) / 2**0.5),
}
_MIRRORED = np.arange(PATCHES).reshape(GRID, GRID)[:, ::-1].ravel()

# Pairs of patches no further apart than a knight's move.
_PLACES = np.indices((GRID, GRID)).reshape(2, -1).T
_PAIRS = frozen(np.argwhere(np.triu(((_PLACES[:, None] - _PLACES) ** 2).sum(axis=2) <= 5, 1)), np.intp)
_NEIGHBOURS = np.bincount(_PAIRS.ravel()).astype(np.float32)[:, None]
_CLOSENESS = frozen(np.exp(np.arange(2 * (CELLS * CELL) ** 2 + 1) / (-2 * _DISAGREEMENT**2)).round(12))


def shift_agreement(shifts: np.ndarray) -> np.ndarray:
    """Say, from 0 to 1, how well each patch's shift agrees with those of the patches around it.

    Parts of one face move together. A patch that is covered, in deep shadow or of another face finds its
    best match at some chance place. `shifts` is ``(2, patches, views)`` and the result ``(patches, views)``.

    >>> shifts = np.zeros((2, 49, 1), dtype=int)
    >>> shifts[:, 0] = 6
    >>> shift_agreement(shifts)[[0, 48], 0].round(2).tolist()
    [0.0, 1.0]
    """
    sums = np.zeros(shifts.shape[1:], np.float32)
    kernels.add_agreement(frozen(shifts, np.int16), _PAIRS, _CLOSENESS, sums)
    return sums / _NEIGHBOURS


def levels(maps: np.ndarray) -> np.ndarray:
    """Maps ``(n, side, side, channels)`` as int16 ``(n, side, side·channels)``, with the same cosines."""
    n, side, _, channels = maps.shape
    rows = (maps.reshape(n, -1, channels) @ _TURNS[channels]).reshape(n, -1)
    rows *= _LONGEST / np.sqrt(np.vecdot(rows, rows)[:, None] + _FAINT)
    return np.rint(rows, out=rows).astype(np.int16).reshape(n, side, -1)


def _scales(coarse: np.ndarray, reach: int) -> np.ndarray:
    side = CELLS * CELL + 2 * reach + 1
    scales = np.empty((len(coarse), side - 2 * CELL, side - 2 * CELL), np.float32)
    kernels.fill_scales(frozen(coarse, np.int16), np.zeros((side, side), np.int64), scales)
    return scales


@cache
def _shifts_within(reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Each as counted from the margin's corner, and its cost."""
    span = 2 * reach + 1
    shifts = np.column_stack(np.divmod(_filled(np.arange(span**2), TOGETHER), span))
    return frozen(shifts, np.intp), frozen(_SHIFT_COST * ((shifts - reach) ** 2).sum(axis=1))


def _pairs(maps: np.ndarray) -> np.ndarray:
    return frozen(maps, np.int16).view(np.int32)


class PatchMatcher(NamedTuple):
    """The `levels` of gallery images' maps, and the inverse length of the coarse patch at each place."""

    coarse: np.ndarray
    fine: np.ndarray
    inverse_lengths: np.ndarray

    @classmethod
    def of(cls, maps: tuple[np.ndarray, np.ndarray], reach: int) -> Self:
        """Patches may move `reach` coarse pixels each way."""
        coarse, fine = map(levels, maps)
        return cls(coarse, fine, _scales(coarse, reach))

    @property
    def reach(self) -> int:
        return (self.inverse_lengths.shape[1] - 1 - (CELLS - 2) * CELL) // 2

    def holds(self, n: int) -> bool:
        """Whether the arrays have the shapes of `n` images, which the kernels take for granted."""
        side, places = CELLS * CELL, (CELLS - 2) * CELL + 2 * self.reach + 1
        shapes = [(n, side, 4 * side), (n, 2 * side, 4 * side), (n, places, places)]
        return 0 <= self.reach <= side // 2 and [array.shape for array in self] == shapes

    def search(self, coarse: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find every patch of a coarse map's levels in some images, and then in their mirror images.

        Give the matches ``(patches, views)``, each a cosine less the cost of its shift, and the shifts
        ``(2, patches, views)``. A mirror image is searched by mirroring the probe.
        """
        reach, probes = self.reach, np.stack([coarse, coarse[:, ::-1]])
        lengths = 1 / _scales(probes, 0)[:, ::CELL, ::CELL].reshape(2, -1)
        side, (tried, costs) = CELLS * CELL + 2 * reach, _shifts_within(reach)
        groups = _filled(images, LANES).reshape(-1, LANES)
        losses = np.full((len(groups), 2, PATCHES, LANES), np.inf, np.float32)
        best = np.zeros(losses.shape, np.int32)
        inputs = _pairs(probes), lengths, _pairs(self.coarse), frozen(self.inverse_lengths)

        def task(part: slice) -> None:
            scratch = (
                aligned((side, 2 * side, LANES), np.int32),
                aligned((*self.inverse_lengths.shape[1:], LANES), np.float32),
                aligned((2, CELLS**2, TOGETHER * LANES), np.int32),
            )
            kernels.search(*inputs, groups[part], tried, costs, scratch, losses[part], best[part])

        in_threads(task, len(groups), 1000 * len(tried))

        def by_view(found: np.ndarray) -> np.ndarray:
            plain, mirrored = found.transpose(1, 2, 0, 3).reshape(2, PATCHES, -1)[..., : len(images)]
            return np.hstack([plain, mirrored[_MIRRORED]])

        shifts = (tried.T - reach).astype(np.int16).take(by_view(best), axis=1)
        shifts[1, :, len(images) :] *= -1
        return by_view(losses / -lengths[..., None]), shifts

    def compare(
        self, probe: np.ndarray, images: np.ndarray, mirrored: np.ndarray, shifts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give ``Dᵀy`` and ``DᵀD`` for each patch ``y`` of a map's levels. ``D`` is its match in each view.

        `shifts` are those that `search` gave for these views. In a fine map each match may move one more
        pixel. All patches are scaled to unit length.
        """
        (side, width), n = probe.shape, len(images)
        maps, slack = (self.fine, min(self.reach, 1)) if side > CELLS * CELL else (self.coarse, 0)
        margin = self.reach * side // (CELLS * CELL) + slack
        views = np.zeros((n, side + 2 * margin, width + 2 * margin * width // side), np.int16)
        kernels.place(frozen(maps, np.int16), frozen(images, np.intp), frozen(mirrored, bool), views)
        room = n + TOGETHER
        scratch = (
            aligned((room, probe.size // 32), np.int32),
            np.empty(n, np.float32),
            np.empty((room, room), np.int32),
        )
        cosines, grams = np.empty((PATCHES, n), np.float32), np.empty((PATCHES, n, n), np.float32)
        kernels.compare(
            _pairs(probe), _pairs(views), frozen(shifts, np.int16), slack, *scratch, cosines, grams
        )
        return cosines, grams


def _filled(values: np.ndarray, multiple: int) -> np.ndarray:
    """With the last repeated, up to a `multiple` in all."""
    return values[np.minimum(np.arange(len(values) + -len(values) % multiple), len(values) - 1)]
