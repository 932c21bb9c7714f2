"""The compiled χ² and cosine distances, which every search method shares.

All forms of χ² here add their terms in the same order, so exact searches agree bit for bit.
"""

import numpy as np

from fewface.kernels.jit import inline_kernel, kernel
from fewface.kernels.simd import LANES, Vector, fma, load, prefetch, splat, sum_of_lanes

MAX_FEATURE = np.float32(1e12)
"""The largest feature that χ² accepts. `_add_terms` forms cubes, which must stay finite in float32."""

_EPSILON = np.float32(1e-18)  # This avoids 0/0 in empty bins, and is lost in rounding beside any real value.
_STEP = 2 * LANES  # The features per loop iteration: two vectors, which are one cache line.
_PREFETCH_AHEAD = 16 * _STEP  # How many features ahead of the sum a row is prefetched.
_ABANDON_INTERVAL = 16 * _STEP  # The features between two tests of whether to abandon a sum.


@inline_kernel
def _add_terms(sums: Vector, a0: Vector, a1: Vector, b0: Vector, b1: Vector) -> Vector:
    """Return `sums` plus the χ² terms of the vectors `a0`, `b0` and of the vectors `a1`, `b1`.

    Division is the slowest step, so two terms share one: p²/s + q²/t = (p²t + q²s)/st.
    """
    s, t = a0 + splat(_EPSILON) + b0, a1 + splat(_EPSILON) + b1
    p, q = a0 - b0, a1 - b1
    return sums + fma(p * p, t, q * q * s) / (s * t)


@inline_kernel
def _finish_chi2(sums: Vector, a: np.ndarray, b: np.ndarray) -> np.float32:
    """Return χ² from the lanes' partial `sums` and the last features, which do not fill a whole step."""
    result = sum_of_lanes(sums)
    for k in range(len(a) - len(a) % _STEP, len(a)):
        result += (a[k] - b[k]) * (a[k] - b[k]) / (a[k] + _EPSILON + b[k])
    return result / np.float32(len(a))


@inline_kernel
def chi2(a: np.ndarray, b: np.ndarray) -> np.float32:
    """Return the χ² distance between two rows, divided by their number of features."""
    sums = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        sums = _add_terms(sums, load(a, k), load(a, k + LANES), load(b, k), load(b, k + LANES))
    return _finish_chi2(sums, a, b)


@inline_kernel
def chi2_prefetching(
    a: np.ndarray, b: np.ndarray, upcoming1: np.ndarray, upcoming2: np.ndarray
) -> np.float32:
    """Return `chi2` for a row `b` that is not in the CPU cache.

    Meanwhile, prefetch the first ``len(a) / 4`` elements of two arrays that the caller will need next.
    """
    sums = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        prefetch(b, k + _PREFETCH_AHEAD)
        prefetch(upcoming1, k >> 2)
        prefetch(upcoming2, k >> 2)
        sums = _add_terms(sums, load(a, k), load(a, k + LANES), load(b, k), load(b, k + LANES))
    return _finish_chi2(sums, a, b)


@inline_kernel
def chi2_early_abandon(a: np.ndarray, b: np.ndarray, limit: float, next_row: np.ndarray) -> np.float32:
    """Return `chi2`, or infinity once a partial sum exceeds `limit`. Meanwhile, prefetch `next_row`."""
    sums = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        prefetch(next_row, k)
        sums = _add_terms(sums, load(a, k), load(a, k + LANES), load(b, k), load(b, k + LANES))
        if k % _ABANDON_INTERVAL == 0 and sum_of_lanes(sums) / np.float32(len(a)) > limit:
            return np.float32(np.inf)
    return _finish_chi2(sums, a, b)


@inline_kernel
def _chi2_of_four(
    a: np.ndarray, b0: np.ndarray, b1: np.ndarray, b2: np.ndarray, b3: np.ndarray
) -> tuple[np.float32, ...]:
    """Return `chi2` between `a` and each of four rows, reading `a` only once."""
    s0 = s1 = s2 = s3 = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        low, high = load(a, k), load(a, k + LANES)
        s0 = _add_terms(s0, low, high, load(b0, k), load(b0, k + LANES))
        s1 = _add_terms(s1, low, high, load(b1, k), load(b1, k + LANES))
        s2 = _add_terms(s2, low, high, load(b2, k), load(b2, k + LANES))
        s3 = _add_terms(s3, low, high, load(b3, k), load(b3, k + LANES))
    return _finish_chi2(s0, a, b0), _finish_chi2(s1, a, b1), _finish_chi2(s2, a, b2), _finish_chi2(s3, a, b3)


@inline_kernel
def cosine_distance(a: np.ndarray, b: np.ndarray) -> np.float32:
    """Return the cosine distance between two rows of unit length."""
    low = high = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        low = fma(load(a, k), load(b, k), low)
        high = fma(load(a, k + LANES), load(b, k + LANES), high)
    product = sum_of_lanes(low + high)
    for k in range(len(a) - len(a) % _STEP, len(a)):
        product += a[k] * b[k]
    return np.float32(1) - product if product < 1 else np.float32(0)


@inline_kernel
def is_histogram(row: np.ndarray) -> bool:
    """Return whether every value of `row` is from 0 to `MAX_FEATURE`, as χ² requires. NaN is not."""
    valid = True
    for k in range(len(row)):
        valid &= (row[k] >= np.float32(0)) & (row[k] <= MAX_FEATURE)
    return valid


@kernel
def fill_distances(A: np.ndarray, B: np.ndarray, cosine: bool, out: np.ndarray) -> None:
    """Set ``out[i, j]`` to the distance between ``A[i]`` and ``B[j]``."""
    # Work on about 2¹⁶ features of B at a time, which stay in the CPU cache while all of A passes by.
    block_rows = 4 * (1 + 2**14 // B.shape[1])
    for start in range(0, len(B), block_rows):
        stop = start + block_rows if start + block_rows < len(B) else len(B)
        fours_end = start if cosine else stop - (stop - start) % 4  # χ² takes four rows of B at once.
        for i in range(len(A)):
            for j in range(start, fours_end, 4):
                four = _chi2_of_four(A[i], B[j], B[j + 1], B[j + 2], B[j + 3])
                out[i, j], out[i, j + 1], out[i, j + 2], out[i, j + 3] = four
            for j in range(fours_end, stop):
                out[i, j] = cosine_distance(A[i], B[j]) if cosine else chi2(A[i], B[j])
