"""Ruling images out by their narrow rows, a stretch at a time."""

from typing import NamedTuple, Self

import numpy as np

from fewface.kernels.jit import aligned, frozen, inner
from fewface.kernels.simd import LANES, dot_bytes, dot_pairs, load, load_bytes, prefetch, splat, total
from fewface.search.index.codes import STRETCH, Coder, narrowed


class NarrowRows(NamedTuple):
    """A gallery's, which have no length if they are not kept, and the squared length of each stretch."""

    rows: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        rows = frozen(rows, np.int8)
        stretches = rows.reshape(len(rows), rows.shape[1] // STRETCH, STRETCH)
        return cls(rows, frozen(np.einsum("ijk,ijk->ij", stretches, stretches, dtype=np.int32), np.int32))


class NarrowProbe(NamedTuple):
    """One in int16: a row of its numbers at even places, and one of those at odd ones."""

    halves: np.ndarray
    pairs: np.ndarray  # a view of those
    squares: np.ndarray

    @classmethod
    def room_for(cls, gallery: NarrowRows) -> Self:
        halves = aligned((2, gallery.rows.shape[1] // 2), np.int16)
        return cls(halves, halves.view(np.int32), np.empty(gallery.squares.shape[1], np.int32))


@inner
def fill_probe(levels: np.ndarray, coder: Coder, probe: NarrowProbe) -> None:
    even, odd = probe.halves[0], probe.halves[1]
    for k in range(len(levels) // 2):
        even[k], odd[k] = narrowed(levels[2 * k], coder), narrowed(levels[2 * k + 1], coder)
    for stretch in range(len(probe.squares)):
        sums = splat(np.int32(0))
        for k in range(stretch * STRETCH // 4, (stretch + 1) * STRETCH // 4, LANES):
            a, b = load(probe.pairs[0], k), load(probe.pairs[1], k)
            sums = sums + dot_pairs(a, a) + dot_pairs(b, b)
        probe.squares[stretch] = total(sums)


@inner
def is_beyond(
    coder: Coder, probe: NarrowProbe, gallery: NarrowRows, j: int, following: int, rho: float
) -> bool:
    """Whether a probe and the row `j` show that their distance exceeds `rho`."""
    limit, square = (coder.narrow_gain * np.sqrt(rho) + coder.narrow_slack) ** 2, 0
    even, odd, row, soon = probe.pairs[0], probe.pairs[1], gallery.rows[j], gallery.rows[following]
    for stretch in range(len(probe.squares)):
        first, sums = stretch * STRETCH, splat(np.int32(0))
        for k in range(0, STRETCH, 8 * LANES):
            prefetch(soon, first + k)
        for k in range(0, STRETCH // 4, LANES):
            i = stretch * (STRETCH // 4) + k
            sums = sums + dot_bytes(load(even, i), load(odd, i), load_bytes(row, first + 4 * k))
        square += probe.squares[stretch] + gallery.squares[j, stretch] - (total(sums) >> 7)
        if square > limit:
            return True
    return False
