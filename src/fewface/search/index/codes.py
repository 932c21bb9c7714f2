"""Short integer codes whose Euclidean distance bounds χ², or the cosine distance, from below.

For any range 0 ≤ L ≤ M of a feature, ``φ(x) = √(2·clip(x, L, M) + (M − L)² / 4(M + L))`` satisfies
``(φ(a) − φ(b))² ≤ (a − b)² / (a + b)``, and nearly with equality where a and b are near and in range. An
orthogonal projection of φ only shortens distances. A code is such a projection, in int16: integers multiply
twice as fast as floats and take half the memory, and their rounding has a hard limit, which `code_radius`
allows for. Arrays of codes are int32, each element holding a pair of int16 numbers.

For the cosine, φ only clips a row of unit length, so that ``‖φ(a) − φ(b)‖² ≤ 2ρ``.

A *narrow row* is all of φ in int8. Its bound is far tighter than a code's, for a quarter of a row's bytes.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from fewface.kernels.jit import frozen, in_threads, inner, kernel
from fewface.kernels.simd import LANES, Vector, dot_pairs, load, splat, store
from fewface.search.index.gallery_rows import GalleryRows
from fewface.search.kernels import LARGEST

PANEL = 2 * LANES
"""Rows that `multiply` handles together, and the multiple to which codes are padded."""

GROUP = 24
"""Rows that are coded together: their levels and one panel of the projection stay in the cache."""

FAR = 2**30
"""More than the squared distance of any two codes."""

STRETCH = 512
"""Numbers of a narrow row that are compared together, and to which it is padded. More would overflow."""

_SAMPLE = 4096

# Levels have length under 2¹⁷ and the axes 2¹⁴, so products fit int32. Shifted down by 17 bits, two codes
# differ by under 2¹⁵, so that their difference fits int16 and their squared distance int32.
_LEVELS_LENGTH = 0.95 * 2**17
_AXIS_LENGTH = 2**14
_SHIFT = 17
_TOP_LEVEL = 30_000  # fits int16, and keeps float32's error in φ under a hundredth of a level


class Coder(NamedTuple):
    """The map from features to codes."""

    axes: np.ndarray  # the projection, in panels
    curves: np.ndarray  # rows with a column for each feature: L, M, the offset under φ's root, and φ's middle
    scale: float  # integer levels in one unit of φ
    gain: float  # two codes lie at most gain·√ρ + slack apart
    slack: float
    narrowing: float  # from levels to a narrow row, which has a gain and a slack of its own
    narrow_gain: float
    narrow_slack: float
    cosine: bool


def to_panels(pairs: np.ndarray) -> np.ndarray:
    """Lay out rows as `multiply` reads them: (panel, column, row of the panel), padded with zero rows."""
    padded = np.pad(pairs, ((0, -len(pairs) % PANEL), (0, 0)))
    return frozen(padded.reshape(-1, PANEL, pairs.shape[1]).transpose(0, 2, 1), np.int32)


def learn_coder(
    gallery: np.ndarray | GalleryRows, n_components: int, random_state: int, cosine: bool = False
) -> Coder:
    """Choose the ranges and the principal axes on a sample of the gallery. Any choice keeps the bound."""
    n, d = gallery.shape
    rng = np.random.default_rng(random_state)
    sample = gallery[np.sort(rng.choice(n, min(n, _SAMPLE), replace=False))]
    few = sample[:: 1 + len(sample) // 256]
    # Narrow ranges suit dense histograms, and whole ones sparse: take those that keep images further apart.
    ranges, phi = (
        np.quantile(few, [[0.02, 0.98], [0, 1]], axis=0).astype(np.float32),
        np.clip if cosine else _phi,
    )
    low, high = max(ranges, key=lambda ends: phi(few, *ends).var(axis=0).sum())
    if cosine:  # clipping gains nothing there, so leave room for the rows that were not seen
        low, high = np.clip([low - (high - low) / 2, high + (high - low) / 2], -1, 1)
    mapped = phi(sample, low, high)
    mapped -= mapped.mean(axis=0)
    with threadpool_limits(1):  # the same codes at any thread count
        basis = randomized_svd(mapped, min(n_components, *mapped.shape), n_iter=2, random_state=random_state)[
            2
        ]
    axes = np.pad(np.rint(basis * _AXIS_LENGTH), ((0, 0), (0, d % 2))).astype(np.int16, order="C")
    stretch = np.sqrt(np.linalg.eigvalsh(axes.astype(float) @ axes.T.astype(float))[-1]) / 2**_SHIFT

    bottom, top = phi(low, low, high), phi(high, low, high)
    largest = max(top.max(), -bottom.min(), 0.01)
    scale = 1 / max(np.linalg.norm(top - bottom) / 2 / _LEVELS_LENGTH, largest / _TOP_LEVEL)
    curves = frozen([low, high, _offset(low, high), (bottom + top) / 2])
    # Rounding moves two rows apart by at most one level a feature and one unit an axis. The odd percent and
    # tenth of a percent cover the float32 errors in φ and in χ² itself.
    gain = 1.001 * scale * np.sqrt(2 if cosine else d)
    slack = 1.02 * np.sqrt(d) + cosine * gain * np.sqrt((d + 256) * 2**-27)  # a cosine's error is absolute
    narrowing = 127 / (scale * (top - bottom).max() / 2 + 1)
    of_codes = stretch * gain, stretch * slack + np.sqrt(len(axes))
    of_narrow = narrowing, narrowing * gain, narrowing * slack + 1.01 * np.sqrt(d)
    numbers = np.array([scale, *of_codes, *of_narrow]).tolist()
    return Coder._make([to_panels(axes.view(np.int32)), curves, *numbers, cosine])


def _offset(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (high - low) * np.divide(
        high - low, 4 * (high + low), out=np.zeros_like(low), where=high + low > 0
    )


def _phi(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.sqrt(2 * rows.clip(low, high) + _offset(low, high))


class Workspace(NamedTuple):
    """One thread's memory for coding a group of rows. Arrays of pairs also have a view as int16."""

    levels: np.ndarray
    level_pairs: np.ndarray
    products: np.ndarray
    codes: np.ndarray
    code_pairs: np.ndarray

    @classmethod
    def for_rows(cls, n_rows: int, coder: Coder) -> "Workspace":
        rows, (n_panels, n_pairs, _) = min(n_rows, GROUP), coder.axes.shape
        levels, codes = np.zeros((rows, 2 * n_pairs), np.int16), np.empty((rows, n_panels * PANEL), np.int16)
        return cls(
            levels, levels.view(np.int32), np.empty(codes.shape, np.int32), codes, codes.view(np.int32)
        )


@inner
def code_radius(coder: Coder, rho: float) -> int:
    """The largest squared distance between the codes of two rows whose distance is at most `rho`."""
    radius = coder.gain * np.sqrt(rho) + coder.slack
    return int(radius * radius) + 1 if radius < 2**15 - 1 else (2**15 - 1) ** 2


@inner
def narrowed(level: int, coder: Coder) -> np.int32:
    return np.int32(np.rint(np.float32(coder.narrowing) * np.float32(level)))


@inner
def multiply(rows: np.ndarray, n_rows: int, panels: np.ndarray, out: np.ndarray) -> None:
    """Set ``out[i, j]`` to the dot product of ``rows[i]`` and the panels' row j, which may be shorter."""
    for p in range(len(panels)):
        panel, column = panels[p], p * PANEL
        for i in range(0, n_rows - 3, 4):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(np.int32(0))
            for k in range(len(panel)):
                low, high = load(panel, k * PANEL), load(panel, k * PANEL + LANES)
                a, b = splat(rows[i][k]), splat(rows[i + 1][k])
                c, d = splat(rows[i + 2][k]), splat(rows[i + 3][k])
                a0, a1 = a0 + dot_pairs(a, low), a1 + dot_pairs(a, high)
                b0, b1 = b0 + dot_pairs(b, low), b1 + dot_pairs(b, high)
                c0, c1 = c0 + dot_pairs(c, low), c1 + dot_pairs(c, high)
                d0, d1 = d0 + dot_pairs(d, low), d1 + dot_pairs(d, high)
            _store_two(out[i], column, a0, a1)
            _store_two(out[i + 1], column, b0, b1)
            _store_two(out[i + 2], column, c0, c1)
            _store_two(out[i + 3], column, d0, d1)
        for i in range(n_rows - n_rows % 4, n_rows):
            a0 = a1 = splat(np.int32(0))
            for k in range(len(panel)):
                a = splat(rows[i][k])
                a0 = a0 + dot_pairs(a, load(panel, k * PANEL))
                a1 = a1 + dot_pairs(a, load(panel, k * PANEL + LANES))
            _store_two(out[i], column, a0, a1)


@inner
def _store_two(row: np.ndarray, column: int, low: Vector, high: Vector) -> None:
    store(row, column, low)
    store(row, column + LANES, high)


@inner
def code_group(rows: np.ndarray, coder: Coder, space: Workspace) -> bool:
    """Put the codes of at most `GROUP` rows in ``space.codes``. Returns whether their values are valid."""
    low, high, offset, middle = coder.curves[0], coder.curves[1], coder.curves[2], coder.curves[3]
    scale, cosine = np.float32(coder.scale), coder.cosine
    valid = True
    for i in range(len(rows)):
        row, levels = rows[i], space.levels[i]
        for k in range(len(row)):
            x = row[k]
            valid &= (x >= np.float32(0)) & (x <= LARGEST)
            x = x if x < high[k] else high[k]
            x = x if x > low[k] else low[k]
            levels[k] = np.int32(np.rint(scale * ((x if cosine else np.sqrt(x + x + offset[k])) - middle[k])))
    multiply(space.level_pairs, len(rows), coder.axes, space.products)
    for i in range(len(rows)):
        for k in range(space.codes.shape[1]):
            space.codes[i, k] = space.products[i, k] >> _SHIFT
    return valid or cosine  # its rows were checked when they were brought to unit length


@kernel
def _encode(rows: np.ndarray, coder: Coder, space: Workspace, out: np.ndarray, narrow: np.ndarray) -> None:
    for first in range(0, len(rows), GROUP):
        group = rows[first : first + GROUP]
        code_group(group, coder, space)
        for i in range(len(group)):
            for k in range(out.shape[1]):
                out[first + i, k] = space.code_pairs[i, k]
            if narrow.shape[1]:
                for k in range(space.levels.shape[1]):
                    narrow[first + i, k] = narrowed(space.levels[i, k], coder)


def encode(rows: np.ndarray, coder: Coder, with_narrow: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Give the code of each prepared row, and its narrow row, which is empty unless it is asked for."""
    narrow = np.zeros((len(rows), with_narrow * (rows.shape[1] + -rows.shape[1] % STRETCH)), np.int8)
    codes = np.empty((len(rows), len(coder.axes) * LANES), np.int32)
    in_threads(
        lambda part: _encode(
            rows[part], coder, Workspace.for_rows(len(rows), coder), codes[part], narrow[part]
        ),
        len(rows),
        coder.axes.size,
    )
    return codes, narrow
