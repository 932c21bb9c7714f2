"""The compiled loops that find, compare and code robust CNR's patches.

A map is cut into 8x8 cells, and a patch is 2x2 of them, so 7x7 patches overlap by half. Maps are int32, each
element a pair of int16 numbers, and so short that no product of two overflows. Those that are searched
have a margin of zeros that holds every shift, so nothing here checks bounds.
"""

import numpy as np

from fewface.kernels.jit import inner, kernel
from fewface.kernels.simd import (
    LANES,
    Vector,
    dot_pairs,
    item,
    load,
    minimum,
    splat,
    store,
    to_floats,
    total,
    where_less,
)

CELLS = 8
GRID = CELLS - 1
PATCHES = GRID**2
CELL = 4  # coarse pixels a side
TOGETHER = 4  # shifts, or atoms, that share each number that is read
EMPTY = np.float32(2500)  # added to squared lengths, so that a flat patch matches nothing

_SIDE = CELLS * CELL
_CELL_ROW = 2 * CELL  # elements, in a coarse map and in a fine one
_STORED = TOGETHER * LANES  # products of a cell


@inner
def _interleave(maps: np.ndarray, chosen: np.ndarray, margin: int, per_pixel: int, lanes: np.ndarray) -> None:
    """Put each chosen map in a lane of its own."""
    for row in range(maps.shape[1]):
        line = lanes[margin + row][margin * per_pixel :]
        for lane in range(LANES):
            source = maps[chosen[lane]][row]
            for k in range(len(source)):
                line[k, lane] = source[k]


@inner
def _offsets(shifts: np.ndarray, down: int, across: int) -> tuple[int, int, int, int]:
    """The flat positions of the first four shifts, given those of one pixel each way."""
    return (
        shifts[0, 0] * down + shifts[0, 1] * across,
        shifts[1, 0] * down + shifts[1, 1] * across,
        shifts[2, 0] * down + shifts[2, 1] * across,
        shifts[3, 0] * down + shifts[3, 1] * across,
    )


@inner
def _cell_products(probes: np.ndarray, lanes: np.ndarray, shifts: np.ndarray, cells: np.ndarray) -> None:
    """Multiply each cell of two probes with the maps in the lanes, at four shifts."""
    step = LANES * lanes.shape[1]
    s0, s1, s2, s3 = _offsets(shifts, step, 2 * LANES)
    for cell in range(CELLS * CELLS):
        top, left = CELL * (cell // CELLS), _CELL_ROW * (cell % CELLS)
        i, j = 2 * _SIDE * top + left, top * step + LANES * left
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(np.int32(0))
        for _ in range(_CELL_ROW):
            for row in range(CELL):
                own, k = i + row * 2 * _SIDE, j + row * step
                a, b = splat(item(probes, own)), splat(item(probes, own + 2 * _SIDE**2))
                v0, v1 = load(lanes, k + s0), load(lanes, k + s1)
                v2, v3 = load(lanes, k + s2), load(lanes, k + s3)
                a0, b0 = a0 + dot_pairs(a, v0), b0 + dot_pairs(b, v0)
                a1, b1 = a1 + dot_pairs(a, v1), b1 + dot_pairs(b, v1)
                a2, b2 = a2 + dot_pairs(a, v2), b2 + dot_pairs(b, v2)
                a3, b3 = a3 + dot_pairs(a, v3), b3 + dot_pairs(b, v3)
            i, j = i + 1, j + LANES
        _store_four(cells, cell * _STORED, a0, a1, a2, a3)
        _store_four(cells, (CELLS * CELLS + cell) * _STORED, b0, b1, b2, b3)


@inner
def _store_four(out: np.ndarray, start: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    store(out, start, a)
    store(out, start + LANES, b)
    store(out, start + 2 * LANES, c)
    store(out, start + 3 * LANES, d)


@inner
def _keep_best(
    cells: np.ndarray,
    lengths: np.ndarray,
    scales: np.ndarray,
    shifts: np.ndarray,
    costs: np.ndarray,
    first: int,
    losses: np.ndarray,
    best: np.ndarray,
) -> None:
    """Note for each patch of one probe whether one of the four shifts from `first` on is its best so far."""
    step, below = LANES * scales.shape[1], CELLS * _STORED
    offsets = _offsets(shifts[first:], step, LANES)
    prices = costs[first], costs[first + 1], costs[first + 2], costs[first + 3]
    for row in range(GRID):
        for column in range(GRID):
            patch, place = row * GRID + column, CELL * (row * step + column * LANES)
            length = splat(item(lengths, patch))
            lowest, which = load(losses, patch * LANES), load(best, patch * LANES)
            for slot in range(TOGETHER):
                k = row * below + column * _STORED + slot * LANES
                product = load(cells, k) + load(cells, k + _STORED)
                product = product + load(cells, k + below) + load(cells, k + below + _STORED)
                loss = length * splat(prices[slot]) - to_floats(product) * load(scales, place + offsets[slot])
                which = where_less(loss, lowest, splat(np.int32(first + slot)), which)
                lowest = minimum(loss, lowest)
            store(losses, patch * LANES, lowest)
            store(best, patch * LANES, which)


@kernel
def search(
    probes: np.ndarray,
    lengths: np.ndarray,
    maps: np.ndarray,
    scales: np.ndarray,
    chosen: np.ndarray,
    shifts: np.ndarray,
    costs: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    losses: np.ndarray,
    best: np.ndarray,
) -> None:
    """Find the patches of two coarse `probes`, which have `lengths`, in the maps of each row of `chosen`.

    `scales` are the inverse lengths of the maps' patches at each place, and `shifts` count from the margin's
    corner. `losses`, which start at infinity, get the length times the `best` shift's cost less its cosine.
    """
    lanes, lane_scales, cells = scratch
    for group in range(len(chosen)):
        _interleave(maps, chosen[group], (len(lanes) - _SIDE) // 2, 2, lanes)
        _interleave(scales, chosen[group], 0, 1, lane_scales)
        for first in range(0, len(shifts), TOGETHER):
            _cell_products(probes, lanes, shifts[first:], cells)
            for side in range(2):
                found = losses[group][side], best[group][side]
                _keep_best(cells[side], lengths[side], lane_scales, shifts, costs, first, *found)


@kernel
def fill_scales(maps: np.ndarray, sums: np.ndarray, scales: np.ndarray) -> None:
    """Give the inverse length of each coarse map's patch at every place. `sums` start as zeros."""
    margin, size = (len(sums) - 1 - _SIDE) // 2, 2 * CELL
    for image in range(len(maps)):
        for row in range(len(sums) - 1 - margin):
            above, here = sums[margin + row], sums[margin + row + 1]
            line, running = maps[image][row % _SIDE], np.int64(0)
            for column in range(len(sums) - 1 - margin):
                if row < _SIDE and column < _SIDE:
                    for k in range(4 * column, 4 * column + 4):
                        running += np.int64(line[k]) ** 2
                here[margin + column + 1] = above[margin + column + 1] + running
        for row in range(scales.shape[1]):
            top, bottom, out = sums[row], sums[row + size], scales[image][row]
            for k in range(len(out)):
                square = bottom[k + size] - bottom[k] - top[k + size] + top[k]
                out[k] = np.float32(1) / np.sqrt(np.float32(square) + EMPTY)


@kernel
def place(maps: np.ndarray, images: np.ndarray, mirrored: np.ndarray, views: np.ndarray) -> None:
    """Copy some maps, as int16, into the middle of `views`. A mirror image's rows are read backwards."""
    _, side, width = maps.shape
    top, left = (views.shape[1] - side) // 2, (views.shape[2] - width) // 2
    for view in range(len(views)):
        for row in range(side):
            source, target = maps[images[view]][row], views[view][top + row][left:]
            if mirrored[view]:
                for k in range(width):
                    target[k] = item(source, width - 1 - k)
            else:
                for k in range(width):
                    target[k] = source[k]


@inner
def _products(patch: np.ndarray, views: np.ndarray, j: int, step: int) -> tuple[np.float32, np.float32]:
    """Give a·b and b·b for a `patch` a, and b at the flat position `j`. A row is two vectors."""
    s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(np.int32(0))
    for i in range(0, len(patch), 4 * LANES):
        b0, b1 = load(views, j), load(views, j + LANES)
        b2, b3 = load(views, j + step), load(views, j + step + LANES)
        s0, t0 = s0 + dot_pairs(load(patch, i), b0), t0 + dot_pairs(b0, b0)
        s1, t1 = s1 + dot_pairs(load(patch, i + LANES), b1), t1 + dot_pairs(b1, b1)
        s2, t2 = s2 + dot_pairs(load(patch, i + 2 * LANES), b2), t2 + dot_pairs(b2, b2)
        s3, t3 = s3 + dot_pairs(load(patch, i + 3 * LANES), b3), t3 + dot_pairs(b3, b3)
        j += 2 * step
    return np.float32(total((s0 + s1) + (s2 + s3))), np.float32(total((t0 + t1) + (t2 + t3)))


@inner
def _cut(maps: np.ndarray, j: int, step: int, patch: np.ndarray) -> None:
    for i in range(0, len(patch), 2 * LANES):
        store(patch, i, load(maps, j))
        store(patch, i + LANES, load(maps, j + LANES))
        j += step


@inner
def _fill_gram(atoms: np.ndarray, scales: np.ndarray, products: np.ndarray, gram: np.ndarray) -> None:
    """Multiply all pairs of atoms, two by four at a time."""
    length = atoms.shape[1]
    for i in range(0, len(gram), 2):
        for j in range(0, i + 1, TOGETHER):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(np.int32(0))
            for k in range(0, length, LANES):
                a, b, at = load(atoms, i * length + k), load(atoms, (i + 1) * length + k), j * length + k
                v0, v1 = load(atoms, at), load(atoms, at + length)
                v2, v3 = load(atoms, at + 2 * length), load(atoms, at + 3 * length)
                a0, b0 = a0 + dot_pairs(a, v0), b0 + dot_pairs(b, v0)
                a1, b1 = a1 + dot_pairs(a, v1), b1 + dot_pairs(b, v1)
                a2, b2 = a2 + dot_pairs(a, v2), b2 + dot_pairs(b, v2)
                a3, b3 = a3 + dot_pairs(a, v3), b3 + dot_pairs(b, v3)
            one, other = products[i][j:], products[i + 1][j:]
            one[0], one[1], one[2], one[3] = total(a0), total(a1), total(a2), total(a3)
            other[0], other[1], other[2], other[3] = total(b0), total(b1), total(b2), total(b3)
    for i in range(len(gram)):
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = np.float32(products[i, j]) * scales[i] * scales[j]


@kernel
def compare(
    probe: np.ndarray,
    views: np.ndarray,
    shifts: np.ndarray,
    slack: int,
    atoms: np.ndarray,
    scales: np.ndarray,
    products: np.ndarray,
    cosines: np.ndarray,
    grams: np.ndarray,
) -> None:
    """Fill `cosines` and `grams`, moving each match up to `slack` more pixels to where it fits best.

    `atoms` and `products` have room for each view and for `TOGETHER` more.
    """
    cell, margin = len(probe) // CELLS, (views.shape[1] - len(probe)) // 2
    per_pixel, step, own = _CELL_ROW // cell, views.shape[2], atoms[len(atoms) - 1]
    for patch in range(PATCHES):
        top, left = cell * (patch // GRID), cell * (patch % GRID)
        _cut(probe, top * probe.shape[1] + left * per_pixel, probe.shape[1], own)
        length = np.sqrt(_products(own, own, 0, 2 * LANES)[1] + EMPTY)
        for view in range(len(views)):
            row = view * views.shape[1] + margin + top + cell // CELL * shifts[0, patch, view]
            column = margin + left + cell // CELL * shifts[1, patch, view]
            highest, start, kept = np.float32(-np.inf), 0, np.float32(0)
            for down in range(-slack, slack + 1):
                for across in range(-slack, slack + 1):
                    j = (row + down) * step + (column + across) * per_pixel
                    product, square = _products(own, views, j, step)
                    scale = np.float32(1) / np.sqrt(square + EMPTY)
                    if product * scale > highest:
                        highest, start, kept = product * scale, j, scale
            cosines[patch, view], scales[view] = highest / length, kept
            _cut(views, start, step, atoms[view])
        _fill_gram(atoms, scales, products, grams[patch])


@kernel
def add_agreement(shifts: np.ndarray, pairs: np.ndarray, closeness: np.ndarray, sums: np.ndarray) -> None:
    """Add to both patches of each pair the `closeness` at the squared distance between their shifts."""
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        for view in range(sums.shape[1]):
            down = shifts[0, one, view] - shifts[0, other, view]
            across = shifts[1, one, view] - shifts[1, other, view]
            share = closeness[np.uint32(down * down + across * across)]
            sums[one, view] += share
            sums[other, view] += share


@kernel
def solve(systems: np.ndarray, values: np.ndarray, factors: np.ndarray) -> None:
    """Solve positive definite systems in place, by elimination in their upper triangles.

    The last axis runs over the systems, so that all take each step together. LAPACK would take longer to be
    called for each than to solve it.
    """
    n, count = values.shape
    for i in range(n):
        for j in range(i + 1, n):
            for s in range(count):
                factors[s] = systems[i, j, s] / systems[i, i, s]
                values[j, s] -= factors[s] * values[i, s]
            for k in range(j, n):
                source, target = systems[i][k], systems[j][k]
                for s in range(count):
                    target[s] -= factors[s] * source[s]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            for s in range(count):
                values[i, s] -= systems[i, j, s] * values[j, s]
        for s in range(count):
            values[i, s] /= systems[i, i, s]
