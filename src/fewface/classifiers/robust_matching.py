"""Finding each patch of a probe in the gradient maps of gallery views: its images and their mirror images.

A map is cut into 8x8 cells, and a patch is 2x2 of them, so 7x7 patches overlap by half. A *shift* is how
far (down, across) from its own place a patch was found, in pixels of the coarse map. The views' maps have
a margin of zeros that holds every shift, so the kernels check no bounds.
"""

import numpy as np
from scipy.ndimage import uniform_filter

from fewface.kernels.jit import frozen, inner, kernel
from fewface.kernels.simd import LANES, fma, least, load, minimum, splat, store, total

_CELLS = 8
_GRID = _CELLS - 1
_PATCHES = _GRID**2
_CELL = 4  # coarse pixels a side
_EMPTY = np.float32(1e-3)  # added to squared lengths, so that a flat patch matches nothing
_SHIFT_COST = 0.001  # cosine lost for each squared coarse pixel that a patch moves
_DISAGREEMENT = 2.0  # coarse pixels between two shifts, as the width of a Gaussian

# Pairs of patches no further apart than a knight's move, and the matrix that averages them for each patch.
_PLACES = np.indices((_GRID, _GRID)).reshape(2, -1).T
_FIRST, _SECOND = np.nonzero(np.triu(((_PLACES[:, None] - _PLACES) ** 2).sum(axis=2) <= 5, 1))
_MEMBERS = np.eye(_PATCHES, dtype=np.float32)[:, [_FIRST, _SECOND]].sum(axis=1)
_AVERAGE = _MEMBERS / _MEMBERS.sum(axis=1, keepdims=True)


@inner
def _products(
    a: np.ndarray, i: int, a_step: int, b: np.ndarray, j: int, b_step: int, rows: int
) -> tuple[np.float32, np.float32]:
    """Give a·b and b·b for the patches at flat positions `i` and `j`. A row is four vectors in either map."""
    s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(0)
    for _ in range(rows):
        b0, b1, b2, b3 = load(b, j), load(b, j + LANES), load(b, j + 2 * LANES), load(b, j + 3 * LANES)
        s0, t0 = fma(load(a, i), b0, s0), fma(b0, b0, t0)
        s1, t1 = fma(load(a, i + LANES), b1, s1), fma(b1, b1, t1)
        s2, t2 = fma(load(a, i + 2 * LANES), b2, s2), fma(b2, b2, t2)
        s3, t3 = fma(load(a, i + 3 * LANES), b3, s3), fma(b3, b3, t3)
        i, j = i + a_step, j + b_step
    return total((s0 + s1) + (s2 + s3)), total((t0 + t1) + (t2 + t3))


@inner
def _cell_products(probe: np.ndarray, view: np.ndarray, products: np.ndarray) -> None:
    """Multiply each cell of a coarse probe with the view at every shift. A cell's row is two vectors."""
    span, channels = products.shape[2], probe.shape[2]
    probe_step, view_step = probe.shape[1] * channels, view.shape[1] * channels
    for row in range(_CELLS):
        for column in range(_CELLS):
            i = _CELL * (row * probe_step + column * channels)
            p0, q0 = load(probe, i), load(probe, i + LANES)
            p1, q1 = load(probe, i + probe_step), load(probe, i + probe_step + LANES)
            p2, q2 = load(probe, i + 2 * probe_step), load(probe, i + 2 * probe_step + LANES)
            p3, q3 = load(probe, i + 3 * probe_step), load(probe, i + 3 * probe_step + LANES)
            for down in range(span):
                for across in range(span):
                    j = (_CELL * row + down) * view_step + (_CELL * column + across) * channels
                    left, right = p0 * load(view, j), q0 * load(view, j + LANES)
                    j += view_step
                    left, right = fma(p1, load(view, j), left), fma(q1, load(view, j + LANES), right)
                    j += view_step
                    left, right = fma(p2, load(view, j), left), fma(q2, load(view, j + LANES), right)
                    j += view_step
                    left, right = fma(p3, load(view, j), left), fma(q3, load(view, j + LANES), right)
                    products[row, column, down, across] = total(left + right)


@kernel
def _search(
    probe: np.ndarray,
    views: np.ndarray,
    scales: np.ndarray,
    costs: np.ndarray,
    cells: np.ndarray,
    losses: np.ndarray,
    matches: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Fill `matches` and `shifts`. `scales` are the inverse lengths of the views' patches at each place."""
    channels, (span, width) = probe.shape[2], costs.shape
    step = probe.shape[1] * channels
    for view in range(len(views)):
        _cell_products(probe, views[view], cells)
        for patch in range(_PATCHES):
            row, column = divmod(patch, _GRID)
            i = _CELL * (row * step + column * channels)
            length = np.sqrt(_products(probe, i, step, probe, i, step, 2 * _CELL)[1] + _EMPTY)
            a, b = cells[row, column], cells[row, column + 1]
            c, d = cells[row + 1, column], cells[row + 1, column + 1]
            lowest, best = np.float32(np.inf), 0
            for down in range(span):
                scale, lows = scales[view, _CELL * row + down], splat(np.inf)
                for across in range(0, width, LANES):
                    k = down * width + across
                    product = (load(a, k) + load(b, k)) + (load(c, k) + load(d, k))
                    loss = splat(length) * load(costs, k) - product * load(scale, _CELL * column + across)
                    store(losses, k, loss)
                    lows = minimum(loss, lows)
                if least(lows) < lowest:
                    lowest, best = least(lows), down
            across = 0
            while losses[best, across] > lowest:
                across += 1
            matches[patch, view] = -lowest / length
            shifts[0, patch, view], shifts[1, patch, view] = best - span // 2, across - span // 2


@kernel
def _compare(
    probe: np.ndarray,
    views: np.ndarray,
    chosen: np.ndarray,
    shifts: np.ndarray,
    slack: int,
    starts: np.ndarray,
    scales: np.ndarray,
    cosines: np.ndarray,
    grams: np.ndarray,
) -> None:
    """Fill `cosines` and `grams`, moving each match up to `slack` more pixels to where it fits best."""
    cell, channels, margin = len(probe) // _CELLS, probe.shape[2], (views.shape[1] - len(probe)) // 2
    rows, probe_step, step = 2 * cell, probe.shape[1] * channels, views.shape[2] * channels
    for patch in range(_PATCHES):
        top, left = cell * (patch // _GRID), cell * (patch % _GRID)
        i = top * probe_step + left * channels
        length = np.sqrt(_products(probe, i, probe_step, probe, i, probe_step, rows)[1] + _EMPTY)
        for atom, view in enumerate(chosen):
            row = view * views.shape[1] + margin + top + cell // _CELL * shifts[0, patch, view]
            column = margin + left + cell // _CELL * shifts[1, patch, view]
            cosines[patch, atom] = -np.inf
            for down in range(-slack, slack + 1):
                for across in range(-slack, slack + 1):
                    j = (row + down) * step + (column + across) * channels
                    product, square = _products(probe, i, probe_step, views, j, step, rows)
                    scale = np.float32(1) / np.sqrt(square + _EMPTY)
                    cosine = product * scale / length
                    if cosine > cosines[patch, atom]:
                        cosines[patch, atom], starts[atom], scales[atom] = cosine, j, scale
            for other in range(atom + 1):
                gram = _products(views, starts[atom], step, views, starts[other], step, rows)[0]
                grams[patch, atom, other] = grams[patch, other, atom] = gram * scales[atom] * scales[other]


def shift_agreement(shifts: np.ndarray) -> np.ndarray:
    """Say, from 0 to 1, how well each patch's shift agrees with those of the patches around it.

    Parts of one face move together. A patch that is covered, in deep shadow or of another face finds its
    best match at some chance place. `shifts` is ``(2, patches, views)`` and the result ``(patches, views)``.

    >>> shifts = np.zeros((2, 49, 1), dtype=int)
    >>> shifts[:, 0] = 6
    >>> shift_agreement(shifts)[[0, 48], 0].round(2).tolist()
    [0.0, 1.0]
    """
    gaps = np.square(shifts[:, _FIRST] - shifts[:, _SECOND], dtype=np.float32).sum(axis=0)
    return _AVERAGE @ np.exp(gaps / (-2 * _DISAGREEMENT**2))


def _with_margin(maps: list[np.ndarray], margin: int) -> np.ndarray:
    return np.pad(maps, ((0, 0), (margin, margin), (margin, margin), (0, 0)))


class PatchMatcher:
    """The coarse and fine maps of gallery views, in which patches may move `reach` coarse pixels each way."""

    def __init__(self, maps: list[tuple[np.ndarray, np.ndarray]], reach: int) -> None:
        self._slack = min(reach, 1)
        self._coarse = _with_margin([coarse for coarse, _ in maps], reach)
        self._fine = _with_margin([fine for _, fine in maps], 2 * reach + self._slack)
        means = uniform_filter(np.vecdot(self._coarse, self._coarse), 2 * _CELL, origin=-_CELL, axes=(1, 2))
        self._scales = 1 / np.sqrt((2 * _CELL) ** 2 * means.clip(0) + _EMPTY)
        # Rows of shifts are filled up to whole vectors, with shifts that cost too much ever to be chosen.
        squares = np.arange(-reach, reach + 1) ** 2
        across = np.append(squares, np.full(-len(squares) % LANES, np.inf))
        self._costs = _SHIFT_COST * np.add.outer(squares, across)

    def search(self, coarse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find every patch of a coarse map in every view.

        Give the matches ``(patches, views)``, each a cosine less the cost of its shift, and the shifts
        ``(2, patches, views)``.
        """
        cells = np.zeros((_CELLS, _CELLS, *self._costs.shape), np.float32)
        losses = np.empty(self._costs.shape, np.float32)
        matches = np.empty((_PATCHES, len(self._coarse)), np.float32)
        shifts = np.empty((2, *matches.shape), np.int16)
        inputs = map(frozen, (coarse, self._coarse, self._scales, self._costs))
        _search(*inputs, cells, losses, matches, shifts)
        return matches, shifts

    def compare(
        self, probe: np.ndarray, chosen: np.ndarray, shifts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give ``Dᵀy`` and ``DᵀD`` for each patch ``y`` of a map; ``D`` is its match in each `chosen` view.

        `shifts` are those of `search`. In a fine map each match may move one more pixel. All patches are
        scaled to unit length.
        """
        is_fine = len(probe) > _CELLS * _CELL
        views, slack = (self._fine, self._slack) if is_fine else (self._coarse, 0)
        starts, scales = np.empty(len(chosen), np.intp), np.empty(len(chosen), np.float32)
        cosines = np.empty((_PATCHES, len(chosen)), np.float32)
        grams = np.empty((*cosines.shape, len(chosen)), np.float32)
        _compare(frozen(probe), frozen(views), chosen, shifts, slack, starts, scales, cosines, grams)
        return cosines, grams
