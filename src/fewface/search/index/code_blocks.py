"""The gallery's codes in int8, which rule out 64 images at a time.

A *block* holds the codes of `BLOCK_ROWS` images. It is compared with a probe one *step* of 16 numbers at a
time, and the steps so far are a *prefix*. The distance between two prefixes is a lower bound of the code
distance, so the comparison ends at the first prefix that is too far for every image of the block.

A *quad* is an int32 that holds four int8 numbers. `add_dot_quads` takes only 0 to 127 on one side, so a probe
is rounded to an even number q, and held as u = q / 2 + 64. Its squared distance to an image x is then

    ‖q − x‖² = ‖q‖² + 4 (bias − u·x), where bias = ‖x‖² / 4 + 64 Σx.

An image is near enough if ``bias − u·x`` is under a *threshold*, which depends only on the probe.
"""

from typing import NamedTuple, Self

import numpy as np

from fewface.kernels.jit import aligned_zeros, as_read_only, inline_kernel
from fewface.kernels.simd import (
    Vector,
    add_dot_quads,
    lanes_above,
    load_scalar,
    load_wide,
    minimum,
    splat_wide,
)
from fewface.search.index.codes import INFINITY, TILE_ROWS

BLOCK_ROWS = 4 * TILE_ROWS
STEP_LENGTH = TILE_ROWS
"""The numbers in a step. A code's length is a multiple of it."""

_STEP_QUADS = STEP_LENGTH // 4
_MAX_VALUE = 126  # Numbers are clipped to this, which can only shorten distances.
# The clipping starts at this many standard deviations of the code's widest number. Fewer would clip too
# often, and more would round too coarsely.
_CLIP_DEVIATIONS = 3
_SAMPLE_SIZE = 4096  # The centre and the scale are estimated from about this many codes.
_BLOCKS_AT_ONCE = 64  # Codes are converted this many blocks at a time, to stay in the CPU cache.
_IMAGE_ROUNDING = 0.501  # The most by which rounding moves a number of an image, with float32's error.


class CodeBlocks(NamedTuple):
    """The codes of all slots in int8, as ``(code − centre) * scale``."""

    # Its shape is (n_steps, n_blocks, 4 tiles, 4 quads, TILE_ROWS), so that the first steps lie together.
    quads: np.ndarray
    biases: np.ndarray  # (n_steps, n_slots): that of each prefix, or `INFINITY` in an empty slot.
    centre: np.ndarray
    scale: float

    @classmethod
    def from_codes(cls, codes: np.ndarray, is_empty: np.ndarray) -> Self:
        """Convert the codes of some slots, which fill whole blocks."""
        numbers, filled = codes.view(np.int16), np.flatnonzero(~is_empty)
        sample = numbers[filled[:: 1 + len(filled) // _SAMPLE_SIZE]]
        centre = as_read_only(np.rint(sample.mean(axis=0)))
        scale = np.float32(_MAX_VALUE / max(_CLIP_DEVIATIONS * sample.std(axis=0).max(), 1))
        n_blocks, n_steps = len(codes) // BLOCK_ROWS, numbers.shape[1] // STEP_LENGTH
        numbers = numbers.reshape(n_blocks, BLOCK_ROWS, -1)
        quads = aligned_zeros((n_steps, n_blocks, 4, _STEP_QUADS, TILE_ROWS), np.int32)
        biases = aligned_zeros((n_steps, n_blocks, BLOCK_ROWS), np.int32)
        for start in range(0, n_blocks, _BLOCKS_AT_ONCE):
            part = slice(start, start + _BLOCKS_AT_ONCE)
            x = np.rint((numbers[part] - centre) * scale).clip(-_MAX_VALUE, _MAX_VALUE)
            packed = x.astype(np.int8).view(np.int32).reshape(-1, 4, TILE_ROWS, n_steps, _STEP_QUADS)
            quads[:, part] = packed.transpose(3, 0, 1, 4, 2)
            x = x.reshape(-1, BLOCK_ROWS, n_steps, STEP_LENGTH)
            biases[:, part] = np.einsum("brsi,brsi->sbr", x, x + 256).astype(np.int32).cumsum(axis=0) // 4
        biases = biases.reshape(n_steps, -1)
        biases[:, is_empty] = INFINITY
        return cls(as_read_only(quads, np.int32), as_read_only(biases, np.int32), centre, float(scale))

    def without(self, is_hidden: np.ndarray) -> Self:
        """Return blocks in which no search finds the slots that a boolean mask marks."""
        biases = aligned_zeros(self.biases.shape, np.int32)
        np.copyto(biases, self.biases)
        biases[:, is_hidden] = INFINITY
        return self._replace(biases=as_read_only(biases, np.int32))


@inline_kernel
def quantize_code(
    code: np.ndarray, blocks: CodeBlocks, u: np.ndarray, squared_norms: np.ndarray, slacks: np.ndarray
) -> None:
    """Convert a probe's code from int16 to `u`.

    For each prefix, also give ‖q‖², and as its *slack* the most that rounding can add to its distance from
    any image, before squaring.
    """
    squared_norm, squared_error = 0, 0.0
    for step in range(len(slacks)):
        for k in range(step * STEP_LENGTH, (step + 1) * STEP_LENGTH):
            value = min(max((code[k] - blocks.centre[k]) * blocks.scale, -_MAX_VALUE), _MAX_VALUE)
            half = int(np.rint(value / 2))
            u[k] = half + 64
            squared_norm += 4 * half * half
            squared_error += (value - 2 * half) ** 2
        squared_norms[step] = squared_norm
        slacks[step] = np.sqrt(squared_error) + _IMAGE_ROUNDING * np.sqrt((step + 1) * STEP_LENGTH)


@inline_kernel
def threshold_for(squared_norm: float, squared_distance: float) -> int:
    """Return a threshold that an image passes if its prefix is within `squared_distance` of the probe's."""
    return int((min(squared_distance, INFINITY) - squared_norm) / 4) + 2


@inline_kernel
def _dot_step(u: np.ndarray, step: int, quads: np.ndarray, slot: int) -> Vector:
    """Return one step's part of u·x for the tile that starts at the flat position `slot` of the biases."""
    sums = splat_wide(0)
    for k in range(_STEP_QUADS):
        images = load_wide(quads, _STEP_QUADS * slot + k * TILE_ROWS)
        sums = add_dot_quads(sums, splat_wide(load_scalar(u, step * _STEP_QUADS + k)), images)
    return sums


@inline_kernel
def compare_block(
    u: np.ndarray, thresholds: np.ndarray, blocks: CodeBlocks, block: int, first_test: int
) -> tuple[int, int]:
    """Compare a probe's quads `u` with a block, and test the prefixes from the step `first_test` on.

    Return a bit for each image whose whole code is near enough, and the last step that was needed.
    """
    quads, biases, step = blocks.quads, blocks.biases, 0
    a = b = c = d = splat_wide(0)
    while True:
        i = step * biases.shape[1] + block * BLOCK_ROWS
        j, k, m = i + TILE_ROWS, i + 2 * TILE_ROWS, i + 3 * TILE_ROWS
        a, b = a + _dot_step(u, step, quads, i), b + _dot_step(u, step, quads, j)
        c, d = c + _dot_step(u, step, quads, k), d + _dot_step(u, step, quads, m)
        if step >= first_test:
            threshold = splat_wide(load_scalar(thresholds, step))
            e, f = load_wide(biases, i) - a, load_wide(biases, j) - b
            g, h = load_wide(biases, k) - c, load_wide(biases, m) - d
            if not lanes_above(threshold, minimum(minimum(e, f), minimum(g, h))):
                return 0, step
            if step == len(biases) - 1:
                near = 0
                for tile, values in enumerate((e, f, g, h)):
                    near |= lanes_above(threshold, values) << tile * TILE_ROWS
                return near, step
        step += 1
