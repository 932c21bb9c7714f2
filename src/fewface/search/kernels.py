"""The compiled distances between rows, which every search shares."""

import numpy as np

from fewface.kernels.jit import inner, kernel
from fewface.kernels.simd import LANES, Vector, fma, load, prefetch, splat, total

LARGEST = np.float32(1e12)
"""The largest feature that χ² takes: `_add_terms` forms cubes, which must stay finite in float32."""

_EMPTY = np.float32(1e-18)  # keeps 0/0 away from empty bins, and vanishes beside any real value
_STEP = 2 * LANES  # also the floats in a cache line
_STRETCH = 16 * _STEP


@inner
def _add_terms(sums: Vector, a0: Vector, a1: Vector, b0: Vector, b1: Vector) -> Vector:
    """Add two vectors of χ² terms with one division, the slowest step: p/s + q/t = (pt + qs)/st."""
    s, t = a0 + splat(_EMPTY) + b0, a1 + splat(_EMPTY) + b1
    p, q = a0 - b0, a1 - b1
    return sums + fma(p * p, t, q * q * s) / (s * t)


@inner
def _finish(sums: Vector, a: np.ndarray, b: np.ndarray) -> np.float32:
    """Add up the lanes and the features that fill no whole step, and take the mean."""
    result = total(sums)
    for k in range(len(a) - len(a) % _STEP, len(a)):
        result += (a[k] - b[k]) * (a[k] - b[k]) / (a[k] + _EMPTY + b[k])
    return result / np.float32(len(a))


@inner
def chi2(a: np.ndarray, b: np.ndarray) -> np.float32:
    """The χ² distance of two rows."""
    sums = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        sums = _add_terms(sums, load(a, k), load(a, k + LANES), load(b, k), load(b, k + LANES))
    return _finish(sums, a, b)


@inner
def chi2_fetching(a: np.ndarray, b: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.float32:
    """`chi2` for a `b` that is not in the cache, fetching meanwhile the start of two arrays needed soon."""
    sums = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        prefetch(b, k + _STRETCH)
        prefetch(one, k >> 2)
        prefetch(other, k >> 2)
        sums = _add_terms(sums, load(a, k), load(a, k + LANES), load(b, k), load(b, k + LANES))
    return _finish(sums, a, b)


@inner
def chi2_within(a: np.ndarray, b: np.ndarray, limit: float, following: np.ndarray) -> np.float32:
    """`chi2`, or infinity as soon as it is sure to exceed `limit`. Fetches the `following` row meanwhile."""
    sums = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        prefetch(following, k)
        sums = _add_terms(sums, load(a, k), load(a, k + LANES), load(b, k), load(b, k + LANES))
        if k % _STRETCH == 0 and total(sums) / np.float32(len(a)) > limit:
            return np.float32(np.inf)
    return _finish(sums, a, b)


@inner
def _chi2_of_four(
    a: np.ndarray, b0: np.ndarray, b1: np.ndarray, b2: np.ndarray, b3: np.ndarray
) -> tuple[np.float32, ...]:
    """`chi2` from one row to four, reading it once."""
    s0 = s1 = s2 = s3 = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        low, high = load(a, k), load(a, k + LANES)
        s0 = _add_terms(s0, low, high, load(b0, k), load(b0, k + LANES))
        s1 = _add_terms(s1, low, high, load(b1, k), load(b1, k + LANES))
        s2 = _add_terms(s2, low, high, load(b2, k), load(b2, k + LANES))
        s3 = _add_terms(s3, low, high, load(b3, k), load(b3, k + LANES))
    return _finish(s0, a, b0), _finish(s1, a, b1), _finish(s2, a, b2), _finish(s3, a, b3)


@inner
def cosine_distance(a: np.ndarray, b: np.ndarray) -> np.float32:
    """The cosine distance of two rows of unit length."""
    low = high = splat(0)
    for k in range(0, len(a) - _STEP + 1, _STEP):
        low = fma(load(a, k), load(b, k), low)
        high = fma(load(a, k + LANES), load(b, k + LANES), high)
    product = total(low + high)
    for k in range(len(a) - len(a) % _STEP, len(a)):
        product += a[k] * b[k]
    return np.float32(1) - product if product < 1 else np.float32(0)


@inner
def is_histogram(row: np.ndarray) -> bool:
    """Whether χ² takes every value of a row. NaN fails."""
    valid = True
    for k in range(len(row)):
        valid &= (row[k] >= np.float32(0)) & (row[k] <= LARGEST)
    return valid


@kernel
def fill_distances(A: np.ndarray, B: np.ndarray, cosine: bool, out: np.ndarray) -> None:
    """Set ``out[i, j]`` to the distance of ``A[i]`` and ``B[j]``, a cache-sized block of `B` at a time."""
    block = 4 * (1 + 2**14 // B.shape[1])
    for first in range(0, len(B), block):
        last = first + block if first + block < len(B) else len(B)
        fours_end = first if cosine else last - (last - first) % 4
        for i in range(len(A)):
            for j in range(first, fours_end, 4):
                four = _chi2_of_four(A[i], B[j], B[j + 1], B[j + 2], B[j + 3])
                out[i, j], out[i, j + 1], out[i, j + 2], out[i, j + 3] = four
            for j in range(fours_end, last):
                out[i, j] = cosine_distance(A[i], B[j]) if cosine else chi2(A[i], B[j])
