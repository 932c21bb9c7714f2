"""A lower bound of the distance from int8 rows, which rules out candidates that their codes cannot.

An int8 row is all of φ, quantized to int8 (see `codes`). The squared distance between two of them is summed
one *segment* of `SEGMENT_LENGTH` numbers at a time, as ‖a‖² + ‖b‖² − 2a·b, and abandoned once it is too big.
"""

from typing import NamedTuple, Self

import numpy as np

from fewface.kernels.jit import aligned_zeros, as_read_only, inline_kernel
from fewface.kernels.simd import LANES, dot_bytes, dot_pairs, load, load_bytes, prefetch, splat, sum_of_lanes
from fewface.search.index.codes import SEGMENT_LENGTH, Encoder, quantize_to_int8


class Int8Rows(NamedTuple):
    """The int8 rows of a gallery. Both arrays have no columns if the index does not keep such rows."""

    rows: np.ndarray  # (n, n_segments * SEGMENT_LENGTH)
    squared_norms: np.ndarray  # (n, n_segments): the squared norm of each segment.

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> Self:
        rows = as_read_only(rows, np.int8)
        segments = rows.reshape(len(rows), rows.shape[1] // SEGMENT_LENGTH, SEGMENT_LENGTH)
        return cls(rows, as_read_only(np.einsum("ijk,ijk->ij", segments, segments, dtype=np.int32), np.int32))


class Int8Probes(NamedTuple):
    """A buffer for the int8 rows of some probes, held in int16 and split as `dot_bytes` takes them."""

    values: np.ndarray  # Two rows per probe: the numbers at even positions, and those at odd positions.
    pairs: np.ndarray  # The same memory, viewed as pairs.
    squared_norms: np.ndarray  # (n_probes, n_segments): the squared norm of each segment.

    @classmethod
    def allocate(cls, n_probes: int, n_segments: int) -> Self:
        values = aligned_zeros((n_probes, 2, n_segments * SEGMENT_LENGTH // 2), np.int16)
        return cls(values, values.view(np.int32), np.empty((n_probes, n_segments), np.int32))


@inline_kernel
def quantize_probe(phi: np.ndarray, encoder: Encoder, probes: Int8Probes, p: int) -> None:
    """Fill row `p` of `probes` from a probe's φ in int16."""
    even, odd = probes.values[p, 0], probes.values[p, 1]
    for k in range(len(phi) // 2):
        even[k], odd[k] = quantize_to_int8(phi[2 * k], encoder), quantize_to_int8(phi[2 * k + 1], encoder)
    for segment in range(probes.squared_norms.shape[1]):
        sums = splat(np.int32(0))
        for k in range(segment * SEGMENT_LENGTH // 4, (segment + 1) * SEGMENT_LENGTH // 4, LANES):
            a, b = load(probes.pairs[p, 0], k), load(probes.pairs[p, 1], k)
            sums = sums + dot_pairs(a, a) + dot_pairs(b, b)
        probes.squared_norms[p, segment] = sum_of_lanes(sums)


@inline_kernel
def int8_bound_exceeds(
    encoder: Encoder, probes: Int8Probes, p: int, gallery: Int8Rows, j: int, next_j: int, rho: float
) -> bool:
    """Return whether the int8 rows prove that probe `p` is further than `rho` from the gallery's row `j`.

    Meanwhile, prefetch the int8 row `next_j`.
    """
    limit, squared_distance = (encoder.int8_gain * np.sqrt(rho) + encoder.int8_slack) ** 2, 0
    even, odd, row, next_row = probes.pairs[p, 0], probes.pairs[p, 1], gallery.rows[j], gallery.rows[next_j]
    for segment in range(probes.squared_norms.shape[1]):
        start, sums = segment * SEGMENT_LENGTH, splat(np.int32(0))
        for k in range(0, SEGMENT_LENGTH, 8 * LANES):  # The step is one cache line.
            prefetch(next_row, start + k)
        for k in range(0, SEGMENT_LENGTH // 4, LANES):
            i = segment * (SEGMENT_LENGTH // 4) + k
            sums = sums + dot_bytes(load(even, i), load(odd, i), load_bytes(row, start + 4 * k))
        # `dot_bytes` gives 256 times the dot product, so the shift leaves twice the dot product.
        squared_distance += (
            probes.squared_norms[p, segment] + gallery.squared_norms[j, segment] - (sum_of_lanes(sums) >> 7)
        )
        if squared_distance > limit:
            return True
    return False
