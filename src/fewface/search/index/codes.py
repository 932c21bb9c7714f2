"""Short integer codes whose Euclidean distance gives a lower bound of χ², or of the cosine distance.

For any range 0 ≤ L ≤ M of a feature, ``φ(x) = √(2·clip(x, L, M) + (M − L)² / 4(M + L))`` satisfies
``(φ(a) − φ(b))² ≤ (a − b)² / (a + b)``, nearly with equality where a and b are close and in the range. An
orthogonal projection of φ can only shorten distances. A *code* is such a projection, in int16. Integers
multiply twice as fast as floats and take half the memory, and their rounding error has a hard limit, which
`max_code_distance` allows for.

For the cosine distance ρ, φ only clips a row of unit length, so that ``‖φ(a) − φ(b)‖² ≤ 2ρ``.

These terms are used throughout the index:

- A *code distance* is the squared Euclidean distance between two codes.
- A *pair* is an int32 that holds two adjacent int16 numbers, which SIMD instructions multiply together.
  Arrays of codes are arrays of pairs.
- A *tile* is `TILE_ROWS` rows stored column by column, so that a vector holds one pair of several rows.
- An *int8 row* is all of φ quantized to int8, without the projection. Its bound is far tighter than a code's,
  and it takes a quarter of the bytes of the features.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from fewface.kernels.jit import as_read_only, inline_kernel, kernel, run_in_threads
from fewface.kernels.simd import LANES, WIDE_LANES, dot_pairs, load_wide, splat_wide, store
from fewface.search.index.gallery_rows import GalleryRows
from fewface.search.kernels import MAX_FEATURE

TILE_ROWS = WIDE_LANES
"""The rows in a tile, which `_multiply_tiles` handles together. A code's length is padded to a multiple."""

BATCH_ROWS = 24
"""The rows that are encoded together. Their φ and one tile of the projection stay in the CPU cache."""

INFINITY = 2**30
"""More than any code distance."""

SEGMENT_LENGTH = 512
"""The numbers of an int8 row that are summed in int32 at once, and its padding. More would overflow."""

_AXES_SAMPLE = 4096  # The projection is learned from at most this many images, to limit the time of `fit`.
_RANGES_SAMPLE = 256  # The ranges from L to M are chosen on at most this many of those.

# The quantized φ has a norm under 2¹⁷ and each axis one of 2¹⁴, so their products fit int32. Shifted down by
# 17 bits, two codes are under 2¹⁵ apart, so that their difference fits int16 and their code distance int32.
_MAX_PHI_NORM = 0.95 * 2**17
_AXIS_NORM = 2**14
_SHIFT = 17
# The limit on φ in integer steps. It fits int16, and keeps float32's error under a hundredth of a step.
_MAX_PHI_STEPS = 30_000


class Encoder(NamedTuple):
    """The learned map from d features to a code and an int8 row, and the constants of their bounds.

    The index file stores the fields from `scale` on by position, so their order must not change.
    """

    axes: np.ndarray  # The projection W, with one row per axis, as tiles of pairs.
    phi_params: np.ndarray  # (4, d): each feature's L, M, offset under φ's root, and middle of φ's range.
    scale: float  # The integer steps per unit of φ.
    gain: float  # The codes of two rows at distance ρ are at most gain·√ρ + slack apart.
    slack: float
    int8_scale: float  # The factor from φ in int16 to φ in int8.
    int8_gain: float  # Their int8 rows are at most int8_gain·√ρ + int8_slack apart.
    int8_slack: float
    cosine: bool  # Whether ρ is the cosine distance rather than χ².


def to_tiles(pairs: np.ndarray) -> np.ndarray:
    """Return rows of pairs as tiles, in shape (n_tiles, n_pairs, TILE_ROWS), padded with rows of zeros."""
    padded = np.pad(pairs, ((0, -len(pairs) % TILE_ROWS), (0, 0)))
    return as_read_only(padded.reshape(-1, TILE_ROWS, pairs.shape[1]).transpose(0, 2, 1), np.int32)


def learn_encoder(
    gallery: np.ndarray | GalleryRows, n_components: int, random_state: int, cosine: bool = False
) -> Encoder:
    """Return an encoder whose ranges and principal axes are learned from a sample of the gallery.

    The bounds hold for any ranges and axes. Good ones only make them tighter.
    """
    n, d = gallery.shape
    rng = np.random.default_rng(random_state)
    sample = gallery[np.sort(rng.choice(n, min(n, _AXES_SAMPLE), replace=False))]
    low, high = _choose_ranges(sample[:: 1 + len(sample) // _RANGES_SAMPLE], cosine)
    axes = _principal_axes(_phi(sample, low, high, cosine), n_components, random_state)
    # The rounded axes are not quite orthonormal. This is the most that they and the shift scale any length.
    projection_norm = np.sqrt(np.linalg.eigvalsh(axes.astype(float) @ axes.T.astype(float))[-1]) / 2**_SHIFT

    phi_low, phi_high = _phi(low, low, high, cosine), _phi(high, low, high, cosine)
    largest_phi = max(phi_high.max(), -phi_low.min(), 0.01)
    scale = 1 / max(np.linalg.norm(phi_high - phi_low) / 2 / _MAX_PHI_NORM, largest_phi / _MAX_PHI_STEPS)
    # Rounding moves two rows apart by at most one step per feature, and one more per axis. The factors 1.001,
    # 1.01 and 1.02 cover the float32 errors in φ and in χ² itself.
    phi_gain = 1.001 * scale * np.sqrt(2 if cosine else d)
    phi_slack = 1.02 * np.sqrt(d)
    if cosine:  # The float32 error of a cosine is absolute, not relative.
        phi_slack += phi_gain * np.sqrt((d + 256) * 2**-27)
    int8_scale = 127 / (scale * (phi_high - phi_low).max() / 2 + 1)
    return Encoder(
        axes=to_tiles(axes.view(np.int32)),
        phi_params=as_read_only([low, high, _phi_offset(low, high), (phi_low + phi_high) / 2]),
        scale=float(scale),
        gain=float(projection_norm * phi_gain),
        slack=float(projection_norm * phi_slack + np.sqrt(len(axes))),
        int8_scale=float(int8_scale),
        int8_gain=float(int8_scale * phi_gain),
        int8_slack=float(int8_scale * phi_slack + 1.01 * np.sqrt(d)),
        cosine=cosine,
    )


def _choose_ranges(rows: np.ndarray, cosine: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return L and M for each feature.

    Ranges that leave out the extremes suit dense histograms, and full ranges suit sparse ones. Of the two,
    the one that keeps `rows` further apart is used.
    """
    options = np.quantile(rows, [[0.02, 0.98], [0, 1]], axis=0).astype(np.float32)
    low, high = max(options, key=lambda ends: _phi(rows, ends[0], ends[1], cosine).var(axis=0).sum())
    if cosine:  # Clipping does not tighten the cosine's bound, so leave room for rows outside the sample.
        low, high = np.clip([low - (high - low) / 2, high + (high - low) / 2], -1, 1)
    return low, high


def _principal_axes(phi: np.ndarray, n_components: int, random_state: int) -> np.ndarray:
    """Centre the rows `phi` in place, and return their principal axes as int16 rows of even length."""
    phi -= phi.mean(axis=0)
    n_axes = min(n_components, *phi.shape)
    with threadpool_limits(1):  # This gives the same codes at any thread count.
        _, _, basis = randomized_svd(phi, n_axes, n_iter=2, random_state=random_state)
    padded = np.pad(np.rint(basis * _AXIS_NORM), ((0, 0), (0, phi.shape[1] % 2)))
    return padded.astype(np.int16, order="C")


def _phi_offset(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the offset under φ's root, (M − L)² / 4(M + L), or 0 where L = M = 0."""
    ratio = np.divide(high - low, 4 * (high + low), out=np.zeros_like(low), where=high + low > 0)
    return (high - low) * ratio


def _phi(rows: np.ndarray, low: np.ndarray, high: np.ndarray, cosine: bool) -> np.ndarray:
    clipped = rows.clip(low, high)
    return clipped if cosine else np.sqrt(2 * clipped + _phi_offset(low, high))


class EncodingBuffers(NamedTuple):
    """One thread's working memory for encoding a batch. Each array has one row per row of the batch."""

    phi: np.ndarray  # φ minus the middle of its range, quantized to int16.
    phi_pairs: np.ndarray  # The same memory, viewed as pairs.
    products: np.ndarray  # The int32 dot products of `phi` with the axes.
    codes: np.ndarray  # The codes, in int16.
    code_pairs: np.ndarray  # The same memory, viewed as pairs.

    @classmethod
    def allocate(cls, n_rows: int, encoder: Encoder) -> "EncodingBuffers":
        batch_rows = min(n_rows, BATCH_ROWS)
        n_tiles, n_pairs, _ = encoder.axes.shape
        phi = np.zeros((batch_rows, 2 * n_pairs), np.int16)
        codes = np.empty((batch_rows, n_tiles * TILE_ROWS), np.int16)
        return cls(phi, phi.view(np.int32), np.empty(codes.shape, np.int32), codes, codes.view(np.int32))


@inline_kernel
def max_code_distance(encoder: Encoder, rho: float) -> int:
    """Return the largest code distance that two rows can have if their true distance is at most `rho`."""
    radius = encoder.gain * np.sqrt(rho) + encoder.slack
    return int(radius * radius) + 1 if radius < 2**15 - 1 else (2**15 - 1) ** 2


@inline_kernel
def quantize_to_int8(phi: int, encoder: Encoder) -> np.int32:
    """Return one int16 value of φ, scaled to the range of int8."""
    return np.int32(np.rint(np.float32(encoder.int8_scale) * np.float32(phi)))


@inline_kernel
def _multiply_tiles(rows: np.ndarray, n_rows: int, tiles: np.ndarray, out: np.ndarray) -> None:
    """Set ``out[i, j]`` to the dot product of ``rows[i]`` and row j of `tiles`, for each i below `n_rows`."""
    for t in range(len(tiles)):
        tile, column = tiles[t], t * TILE_ROWS
        # Take six rows at a time, so that each load from the tile serves all six. More would not fit in
        # AVX2's registers.
        for i in range(0, n_rows - 5, 6):
            a = b = c = d = e = f = splat_wide(0)
            for k in range(len(tile)):
                pairs = load_wide(tile, k * TILE_ROWS)
                a = a + dot_pairs(splat_wide(rows[i][k]), pairs)
                b = b + dot_pairs(splat_wide(rows[i + 1][k]), pairs)
                c = c + dot_pairs(splat_wide(rows[i + 2][k]), pairs)
                d = d + dot_pairs(splat_wide(rows[i + 3][k]), pairs)
                e = e + dot_pairs(splat_wide(rows[i + 4][k]), pairs)
                f = f + dot_pairs(splat_wide(rows[i + 5][k]), pairs)
            for offset, sums in enumerate((a, b, c, d, e, f)):
                store(out[i + offset], column, sums)
        for i in range(n_rows - n_rows % 6, n_rows):
            a = splat_wide(0)
            for k in range(len(tile)):
                a = a + dot_pairs(splat_wide(rows[i][k]), load_wide(tile, k * TILE_ROWS))
            store(out[i], column, a)


@inline_kernel
def encode_batch(rows: np.ndarray, encoder: Encoder, buffers: EncodingBuffers) -> bool:
    """Put φ and the codes of up to `BATCH_ROWS` rows in `buffers`. Return whether all features are valid."""
    low, high, offset, middle = (
        encoder.phi_params[0],
        encoder.phi_params[1],
        encoder.phi_params[2],
        encoder.phi_params[3],
    )
    scale, cosine = np.float32(encoder.scale), encoder.cosine
    valid = True
    for i in range(len(rows)):
        row, phi = rows[i], buffers.phi[i]
        for k in range(len(row)):
            x = row[k]
            valid &= (x >= np.float32(0)) & (x <= MAX_FEATURE)
            x = x if x < high[k] else high[k]
            x = x if x > low[k] else low[k]
            phi[k] = np.int32(np.rint(scale * ((x if cosine else np.sqrt(x + x + offset[k])) - middle[k])))
    _multiply_tiles(buffers.phi_pairs, len(rows), encoder.axes, buffers.products)
    for i in range(len(rows)):
        for k in range(buffers.codes.shape[1]):
            buffers.codes[i, k] = buffers.products[i, k] >> _SHIFT
    return valid or cosine  # Rows for the cosine were checked when they were scaled to unit length.


@kernel
def _encode_rows(
    rows: np.ndarray, encoder: Encoder, buffers: EncodingBuffers, codes: np.ndarray, int8_rows: np.ndarray
) -> None:
    """Fill `codes`, and also `int8_rows` unless it has no columns."""
    for start in range(0, len(rows), BATCH_ROWS):
        batch = rows[start : start + BATCH_ROWS]
        encode_batch(batch, encoder, buffers)
        for i in range(len(batch)):
            for k in range(codes.shape[1]):
                codes[start + i, k] = buffers.code_pairs[i, k]
            if int8_rows.shape[1]:
                for k in range(buffers.phi.shape[1]):
                    int8_rows[start + i, k] = quantize_to_int8(buffers.phi[i, k], encoder)


def encode(rows: np.ndarray, encoder: Encoder, with_int8: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes of prepared rows, and their int8 rows, which have no columns unless `with_int8`."""
    n, d = rows.shape
    padded_length = d + -d % SEGMENT_LENGTH
    int8_rows = np.zeros((n, padded_length if with_int8 else 0), np.int8)
    codes = np.empty((n, len(encoder.axes) * LANES), np.int32)

    def encode_block(block: slice) -> None:
        buffers = EncodingBuffers.allocate(n, encoder)
        _encode_rows(rows[block], encoder, buffers, codes[block], int8_rows[block])

    run_in_threads(encode_block, n, encoder.axes.size)
    return codes, int8_rows
