"""Finding each patch of a probe in the gradient maps of gallery images.

A *target* is a gallery image, or its mirror image, in which patches are looked for. A *shift* is how far
(down, right) from its position in the probe a patch was found, in pixels of the coarse map.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from fewface.classifiers.robust import kernels
from fewface.classifiers.robust.kernels import (
    CELL_SIDE,
    CELLS_PER_SIDE,
    COARSE_SIDE,
    N_PATCHES,
    PATCH_SIDE,
    PATCHES_PER_SIDE,
    UNROLL,
)
from fewface.kernels.jit import aligned_zeros, as_read_only, run_in_threads
from fewface.kernels.simd import LANES

_SHIFT_COST = 0.001  # A match's cosine is lowered by this much for each squared coarse pixel of its shift.
_AGREEMENT_SIGMA = 2.0  # The Gaussian's width, in coarse pixels, by which two shifts count as agreeing.
# A sparse search tries shifts of up to this share of the reach. On LFW's development half, trying longer ones
# too took half as long again, and kept the right image no more often.
_SPARSE_REACH = 0.75
_QUANTIZED_LENGTH = 32_000  # A whole map's greatest length. Its values fit int16, and dot products int32.
_FLAT_MAP_ENERGY = 400  # It is added to a map's squared length, so that a flat map's noise is not scaled up.
_WORK_PER_SHIFT = 1000  # The rough cost of one shift for `LANES` images, in the units of `run_in_threads`.

# For each number of channels, a rotation after which mirroring an image just reverses each row of its map.
_CHANNEL_ROTATIONS = {
    2: as_read_only(np.array([[1, -1], [1, 1]]) / 2**0.5),
    4: as_read_only(np.array([[1, 0, 0, -1], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, -1, 0]]) / 2**0.5),
}
# For each patch, the index of the patch at the mirrored position.
_MIRRORED_PATCH = np.arange(N_PATCHES).reshape(PATCHES_PER_SIDE, PATCHES_PER_SIDE)[:, ::-1].ravel()

# Two patches are neighbours if they are no further apart on their grid than a knight's move.
_POSITIONS = np.indices((PATCHES_PER_SIDE, PATCHES_PER_SIDE)).reshape(2, -1).T
_ARE_NEIGHBOURS = ((_POSITIONS[:, None] - _POSITIONS) ** 2).sum(axis=2) <= 5
_NEIGHBOUR_PAIRS = as_read_only(np.argwhere(np.triu(_ARE_NEIGHBOURS, 1)), np.intp)
_N_NEIGHBOURS = np.bincount(_NEIGHBOUR_PAIRS.ravel()).astype(np.float32)[:, None]
# The agreement of two shifts, indexed by their squared distance.
_AGREEMENT = as_read_only(np.exp(np.arange(2 * COARSE_SIDE**2 + 1) / (-2 * _AGREEMENT_SIGMA**2)).round(12))


def shift_agreement(shifts: np.ndarray) -> np.ndarray:
    """Return how well each patch's shift agrees with those of the patches around it, from 0 to 1.

    The parts of one face move together, whereas a patch that is occluded, in deep shadow or of another face
    finds its best match at a random place. `shifts` is ``(2, n_patches, n_targets)``, and the result is
    ``(n_patches, n_targets)``.

    >>> shifts = np.zeros((2, 49, 1), dtype=int)
    >>> shifts[:, 0] = 6
    >>> shift_agreement(shifts)[[0, 48], 0].round(2).tolist()
    [0.0, 1.0]
    """
    sums = np.zeros(shifts.shape[1:], np.float32)
    kernels.add_agreement(as_read_only(shifts, np.int16), _NEIGHBOUR_PAIRS, _AGREEMENT, sums)
    return sums / _N_NEIGHBOURS


def quantize_maps(maps: np.ndarray) -> np.ndarray:
    """Quantize gradient maps ``(n, side, side, channels)`` to int16 ``(n, side, side * channels)``.

    Each map is scaled and its channels are rotated, which changes no cosine between patches.
    """
    n, side, _, n_channels = maps.shape
    rows = (maps.reshape(n, -1, n_channels) @ _CHANNEL_ROTATIONS[n_channels]).reshape(n, -1)
    rows *= _QUANTIZED_LENGTH / np.sqrt(np.vecdot(rows, rows)[:, None] + _FLAT_MAP_ENERGY)
    return np.rint(rows, out=rows).astype(np.int16).reshape(n, side, -1)


class PatchMatcher(NamedTuple):
    """The quantized gradient maps of some gallery images, in which a probe's patches can be looked for."""

    coarse: np.ndarray  # int16 ``(n_images, 32, 32 * 4)``.
    fine: np.ndarray  # int16 ``(n_images, 64, 64 * 2)``.
    # 1 / the length of the coarse patch at each position within `reach`, ``(n_images, n_rows, n_columns)``.
    inverse_lengths: np.ndarray

    @classmethod
    def from_maps(cls, maps: tuple[np.ndarray, np.ndarray], reach: int) -> Self:
        """Return the matcher for the result of `gradient_maps`, in which patches may move by `reach`."""
        coarse, fine = map(quantize_maps, maps)
        return cls(coarse, fine, _inverse_patch_lengths(coarse, reach))

    @property
    def reach(self) -> int:
        """Return how far a patch may move in each direction, in coarse pixels."""
        return (self.inverse_lengths.shape[1] - _n_positions(reach=0)) // 2

    def has_valid_shapes(self, n_images: int) -> bool:
        """Return whether the arrays have the shapes that the kernels assume, for this many images."""
        n_positions = _n_positions(self.reach)
        return (
            0 <= self.reach <= COARSE_SIDE // 2
            and self.coarse.shape == (n_images, COARSE_SIDE, 4 * COARSE_SIDE)
            and self.fine.shape == (n_images, 2 * COARSE_SIDE, 4 * COARSE_SIDE)
            and self.inverse_lengths.shape == (n_images, n_positions, n_positions)
        )

    def search(
        self, coarse: np.ndarray, images: np.ndarray, sparse: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find every patch of a probe's quantized coarse map in the gallery images with these indices.

        The targets are those images, followed by their mirror images. Return the match scores
        ``(n_patches, n_targets)``, each a cosine less the cost of its shift, and the shifts
        ``(2, n_patches, n_targets)``.

        A `sparse` search is faster and rougher. It tries only the short shifts by even numbers of pixels.
        """
        reach = self.reach
        # Mirroring the probe stands in for mirroring the images.
        probes = np.stack([coarse, coarse[:, ::-1]])
        probe_lengths = 1 / _inverse_patch_lengths(probes, 0)[:, ::CELL_SIDE, ::CELL_SIDE].reshape(2, -1)
        offsets, costs = _offsets_and_costs(reach, sparse)
        groups = _pad_to_multiple(images, LANES).reshape(-1, LANES)  # Each image takes one SIMD lane.
        losses = np.full((len(groups), 2, N_PATCHES, LANES), np.inf, np.float32)
        best = np.zeros(losses.shape, np.int32)
        inputs = _as_int32(probes), probe_lengths, _as_int32(self.coarse), as_read_only(self.inverse_lengths)
        padded_side = COARSE_SIDE + 2 * reach

        def search_groups(part: slice) -> None:
            scratch = (
                aligned_zeros((padded_side, 2 * padded_side, LANES), np.int32),
                aligned_zeros((*self.inverse_lengths.shape[1:], LANES), np.float32),
                aligned_zeros((2, CELLS_PER_SIDE**2, UNROLL * LANES), np.int32),
            )
            kernels.search_patches(*inputs, groups[part], offsets, costs, scratch, losses[part], best[part])

        run_in_threads(search_groups, len(groups), _WORK_PER_SHIFT * len(offsets))

        def by_target(values: np.ndarray) -> np.ndarray:
            """Rearrange the kernel's ``(n_groups, 2, n_patches, LANES)`` as ``(n_patches, n_targets)``."""
            plain, mirrored = values.transpose(1, 2, 0, 3).reshape(2, N_PATCHES, -1)[..., : len(images)]
            return np.hstack([plain, mirrored[_MIRRORED_PATCH]])

        shifts = (offsets.T - reach).astype(np.int16).take(by_target(best), axis=1)
        shifts[1, :, len(images) :] *= -1  # The mirrored probe's patches moved the opposite way.
        return by_target(losses / -probe_lengths[..., None]), shifts

    def compare(
        self, probe: np.ndarray, images: np.ndarray, mirrored: np.ndarray, shifts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return ``Dᵀy`` and ``DᵀD`` for each patch ``y`` of a probe's quantized map, coarse or fine.

        The targets are the gallery `images`, each mirrored where `mirrored` says so, and `shifts` are those
        that `search` gave for them. The columns of ``D`` are the patch's match in each target. In a fine map,
        each match may move one more pixel. All patches are scaled to unit length. The results have the shapes
        ``(n_patches, n_targets)`` and ``(n_patches, n_targets, n_targets)``.
        """
        side, width = probe.shape
        n_targets = len(images)
        if side > COARSE_SIDE:
            maps, slack = self.fine, min(self.reach, 1)
        else:
            maps, slack = self.coarse, 0
        margin = self.reach * side // COARSE_SIDE + slack
        targets = np.zeros((n_targets, side + 2 * margin, width + 2 * margin * width // side), np.int16)
        kernels.copy_targets(
            as_read_only(maps, np.int16), as_read_only(images, np.intp), as_read_only(mirrored, bool), targets
        )

        n_slots = n_targets + UNROLL
        patch_size = probe.size // 32  # A patch is 1/16 of a map, and an int32 holds two values.
        scratch = (
            aligned_zeros((n_slots, patch_size), np.int32),
            np.empty(n_targets, np.float32),
            np.empty((n_slots, n_slots), np.int32),
        )
        cosines = np.empty((N_PATCHES, n_targets), np.float32)
        grams = np.empty((N_PATCHES, n_targets, n_targets), np.float32)
        kernels.compare_patches(
            _as_int32(probe),
            _as_int32(targets),
            as_read_only(shifts, np.int16),
            slack,
            *scratch,
            cosines,
            grams,
        )
        return cosines, grams


def _n_positions(reach: int) -> int:
    """Return how many positions a patch can take along one side of a coarse map with a margin of `reach`."""
    return COARSE_SIDE + 2 * reach - PATCH_SIDE + 1


def _inverse_patch_lengths(coarse: np.ndarray, reach: int) -> np.ndarray:
    """Return 1 / the length of the patch at each position of quantized coarse maps with that margin."""
    integral_side = COARSE_SIDE + 2 * reach + 1
    integral = np.zeros((integral_side, integral_side), np.int64)
    inverse_lengths = np.empty((len(coarse), _n_positions(reach), _n_positions(reach)), np.float32)
    kernels.fill_inverse_lengths(as_read_only(coarse, np.int16), integral, inverse_lengths)
    return inverse_lengths


@cache
def _offsets_and_costs(reach: int, sparse: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the shifts of a search as offsets ``(n, 2)``, which are `shift + reach`, and their costs."""
    shifts = np.indices((2 * reach + 1, 2 * reach + 1)).reshape(2, -1).T - reach
    if sparse:
        shifts = shifts[(shifts % 2 == 0).all(axis=1) & (np.hypot(*shifts.T) <= _SPARSE_REACH * reach)]
    offsets = _pad_to_multiple(shifts + reach, UNROLL)
    return as_read_only(offsets, np.intp), as_read_only(_SHIFT_COST * ((offsets - reach) ** 2).sum(axis=1))


def _as_int32(maps: np.ndarray) -> np.ndarray:
    """View int16 maps as the kernels read them, with two values in each int32."""
    return as_read_only(maps, np.int16).view(np.int32)


def _pad_to_multiple(values: np.ndarray, multiple: int) -> np.ndarray:
    """Repeat the last value until the length is a multiple of `multiple`."""
    n_missing = -len(values) % multiple
    return values[np.minimum(np.arange(len(values) + n_missing), len(values) - 1)]
