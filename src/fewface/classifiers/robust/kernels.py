"""The compiled loops that find, compare and code robust CNR's patches.

A gradient map is cut into 8x8 cells, and a patch is 2x2 cells, so there are 7x7 patches that overlap by half.
Maps are quantized to int16, with values so small that no dot product overflows int32. Most kernels read them
as int32 *elements* of two values each, which `dot_pairs` multiplies.

Nothing here allocates memory or checks bounds. Callers pass scratch and output arrays, and a map that is
searched gets a margin of zeros that is wide enough for every shift. `patch_matching` defines *target* and
*shift*. An *offset* is a shift that is counted from the corner of the margin, and so is never negative.
"""

import numpy as np

from fewface.kernels.jit import inline_kernel, kernel
from fewface.kernels.simd import (
    LANES,
    Vector,
    dot_pairs,
    load,
    load_scalar,
    minimum,
    splat,
    store,
    sum_of_lanes,
    to_floats,
    where_less,
)

CELLS_PER_SIDE = 8
PATCHES_PER_SIDE = CELLS_PER_SIDE - 1
N_PATCHES = PATCHES_PER_SIDE**2

# These three are in pixels of the coarse map.
CELL_SIDE = 4
PATCH_SIDE = 2 * CELL_SIDE
COARSE_SIDE = CELLS_PER_SIDE * CELL_SIDE

UNROLL = 4  # The loops are written out for this many offsets or atoms, which share each value that is loaded.

_FLAT_PATCH_ENERGY = np.float32(2500)  # It is added to squared lengths, so that a flat patch matches nothing.
_CELL_ROW = 2 * CELL_SIDE  # The elements in one row of a cell, in a coarse map and in a fine one alike.
_PRODUCTS_PER_CELL = UNROLL * LANES  # One for each offset and gallery image that are handled together.


@inline_kernel
def _interleave(maps: np.ndarray, images: np.ndarray, margin: int, per_pixel: int, lanes: np.ndarray) -> None:
    """Copy the maps of `LANES` images into ``lanes[row, element, lane]``, inside a margin of pixels.

    `per_pixel` is the number of elements in a pixel.
    """
    for row in range(maps.shape[1]):
        line = lanes[margin + row][margin * per_pixel :]
        for lane in range(LANES):
            source = maps[images[lane]][row]
            for k in range(len(source)):
                line[k, lane] = source[k]


@inline_kernel
def _flat_offsets(offsets: np.ndarray, row_stride: int, column_stride: int) -> tuple[int, int, int, int]:
    """Return the first four (row, column) offsets as distances in a flattened array."""
    return (
        offsets[0, 0] * row_stride + offsets[0, 1] * column_stride,
        offsets[1, 0] * row_stride + offsets[1, 1] * column_stride,
        offsets[2, 0] * row_stride + offsets[2, 1] * column_stride,
        offsets[3, 0] * row_stride + offsets[3, 1] * column_stride,
    )


@inline_kernel
def _cell_products(probes: np.ndarray, lanes: np.ndarray, offsets: np.ndarray, products: np.ndarray) -> None:
    """Compute the dot product of each cell of two probes with the maps in `lanes`, at the first four offsets.

    The sums ``a0`` to ``a3`` are those of the first probe, and ``b0`` to ``b3`` those of the second.
    """
    row_stride = LANES * lanes.shape[1]
    s0, s1, s2, s3 = _flat_offsets(offsets, row_stride, 2 * LANES)
    for cell in range(CELLS_PER_SIDE * CELLS_PER_SIDE):
        top, left = CELL_SIDE * (cell // CELLS_PER_SIDE), _CELL_ROW * (cell % CELLS_PER_SIDE)
        probe_column = 2 * COARSE_SIDE * top + left  # These two are flat indices of the top of a column.
        map_column = top * row_stride + LANES * left
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(np.int32(0))
        for _ in range(_CELL_ROW):
            for row in range(CELL_SIDE):
                i, k = probe_column + row * 2 * COARSE_SIDE, map_column + row * row_stride
                a, b = splat(load_scalar(probes, i)), splat(load_scalar(probes, i + 2 * COARSE_SIDE**2))
                v0, v1 = load(lanes, k + s0), load(lanes, k + s1)
                v2, v3 = load(lanes, k + s2), load(lanes, k + s3)
                a0, b0 = a0 + dot_pairs(a, v0), b0 + dot_pairs(b, v0)
                a1, b1 = a1 + dot_pairs(a, v1), b1 + dot_pairs(b, v1)
                a2, b2 = a2 + dot_pairs(a, v2), b2 + dot_pairs(b, v2)
                a3, b3 = a3 + dot_pairs(a, v3), b3 + dot_pairs(b, v3)
            probe_column += 1
            map_column += LANES
        _store_four(products, cell * _PRODUCTS_PER_CELL, a0, a1, a2, a3)
        _store_four(products, (CELLS_PER_SIDE * CELLS_PER_SIDE + cell) * _PRODUCTS_PER_CELL, b0, b1, b2, b3)


@inline_kernel
def _store_four(out: np.ndarray, start: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    store(out, start, a)
    store(out, start + LANES, b)
    store(out, start + 2 * LANES, c)
    store(out, start + 3 * LANES, d)


@inline_kernel
def _keep_best(
    products: np.ndarray,
    probe_lengths: np.ndarray,
    inverse_lengths: np.ndarray,
    offsets: np.ndarray,
    costs: np.ndarray,
    first: int,
    losses: np.ndarray,
    best: np.ndarray,
) -> None:
    """Update the `losses` and `best` offsets of one probe's patches with the four offsets from `first` on.

    `products` are that probe's from `_cell_products`. A patch's dot product is the sum over its four cells.
    """
    row_stride = LANES * inverse_lengths.shape[1]
    right, below = _PRODUCTS_PER_CELL, CELLS_PER_SIDE * _PRODUCTS_PER_CELL  # The strides between cells.
    flat_offsets = _flat_offsets(offsets[first:], row_stride, LANES)
    four_costs = costs[first], costs[first + 1], costs[first + 2], costs[first + 3]
    for row in range(PATCHES_PER_SIDE):
        for column in range(PATCHES_PER_SIDE):
            patch = row * PATCHES_PER_SIDE + column
            position = CELL_SIDE * (row * row_stride + column * LANES)
            probe_length = splat(load_scalar(probe_lengths, patch))
            lowest, best_offset = load(losses, patch * LANES), load(best, patch * LANES)
            for slot in range(UNROLL):
                k = row * below + column * right + slot * LANES
                product = load(products, k) + load(products, k + right)
                product = product + load(products, k + below) + load(products, k + below + right)
                inverse_length = load(inverse_lengths, position + flat_offsets[slot])
                loss = probe_length * splat(four_costs[slot]) - to_floats(product) * inverse_length
                best_offset = where_less(loss, lowest, splat(np.int32(first + slot)), best_offset)
                lowest = minimum(loss, lowest)
            store(losses, patch * LANES, lowest)
            store(best, patch * LANES, best_offset)


@kernel
def search_patches(
    probes: np.ndarray,
    probe_lengths: np.ndarray,
    maps: np.ndarray,
    inverse_lengths: np.ndarray,
    groups: np.ndarray,
    offsets: np.ndarray,
    costs: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    losses: np.ndarray,
    best: np.ndarray,
) -> None:
    """Find the best offset of each patch of two coarse `probes` in some of the gallery's coarse `maps`.

    Each row of `groups` indexes `LANES` maps. `probe_lengths` are the lengths of the probes' patches, and
    `inverse_lengths` come from `fill_inverse_lengths`. Both outputs are ``(n_groups, 2, N_PATCHES, LANES)``.
    `best` gets an index into `offsets`. `losses` must start at infinity, and gets that offset's
    ``probe length * (cost - cosine)``.
    """
    lanes, lane_inverse_lengths, products = scratch
    for group in range(len(groups)):
        _interleave(maps, groups[group], (len(lanes) - COARSE_SIDE) // 2, 2, lanes)
        _interleave(inverse_lengths, groups[group], 0, 1, lane_inverse_lengths)
        for first in range(0, len(offsets), UNROLL):
            _cell_products(probes, lanes, offsets[first:], products)
            for probe in range(2):
                _keep_best(
                    products[probe],
                    probe_lengths[probe],
                    lane_inverse_lengths,
                    offsets,
                    costs,
                    first,
                    losses[group][probe],
                    best[group][probe],
                )


@kernel
def fill_inverse_lengths(maps: np.ndarray, integral: np.ndarray, inverse_lengths: np.ndarray) -> None:
    """Compute 1 / the length of the patch at every position of each int16 coarse map and its margin.

    `integral` is scratch space for a summed-area table of the squared values, and must start as zeros.
    """
    margin = (len(integral) - 1 - COARSE_SIDE) // 2
    for image in range(len(maps)):
        for row in range(len(integral) - 1 - margin):
            above, here = integral[margin + row], integral[margin + row + 1]
            line = maps[image][row % COARSE_SIDE]  # It is not read for the rows of the lower margin.
            row_sum = np.int64(0)
            for column in range(len(integral) - 1 - margin):
                if row < COARSE_SIDE and column < COARSE_SIDE:
                    for k in range(4 * column, 4 * column + 4):  # A pixel has four channels.
                        row_sum += np.int64(line[k]) ** 2
                here[margin + column + 1] = above[margin + column + 1] + row_sum
        for row in range(inverse_lengths.shape[1]):
            top, bottom = integral[row], integral[row + PATCH_SIDE]
            out = inverse_lengths[image][row]
            for k in range(len(out)):
                squared_length = bottom[k + PATCH_SIDE] - bottom[k] - top[k + PATCH_SIDE] + top[k]
                out[k] = np.float32(1) / np.sqrt(np.float32(squared_length) + _FLAT_PATCH_ENERGY)


@kernel
def copy_targets(maps: np.ndarray, images: np.ndarray, mirrored: np.ndarray, targets: np.ndarray) -> None:
    """Copy the int16 maps of `images` into the middle of `targets`, reversing the rows of `mirrored` ones."""
    _, side, width = maps.shape
    top, left = (targets.shape[1] - side) // 2, (targets.shape[2] - width) // 2
    for target in range(len(targets)):
        for row in range(side):
            source, out = maps[images[target]][row], targets[target][top + row][left:]
            if mirrored[target]:
                for k in range(width):
                    out[k] = load_scalar(source, width - 1 - k)
            else:
                for k in range(width):
                    out[k] = source[k]


@inline_kernel
def _patch_products(
    patch: np.ndarray, maps: np.ndarray, start: int, row_stride: int
) -> tuple[np.float32, np.float32]:
    """Return a·b and b·b, where a is the flat `patch` and b is the patch of `maps` at the flat index `start`.

    Each row of a patch is two vectors, and each pass of the loop takes two rows.
    """
    s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(np.int32(0))
    j = start
    for i in range(0, len(patch), 4 * LANES):
        b0, b1 = load(maps, j), load(maps, j + LANES)
        b2, b3 = load(maps, j + row_stride), load(maps, j + row_stride + LANES)
        s0, t0 = s0 + dot_pairs(load(patch, i), b0), t0 + dot_pairs(b0, b0)
        s1, t1 = s1 + dot_pairs(load(patch, i + LANES), b1), t1 + dot_pairs(b1, b1)
        s2, t2 = s2 + dot_pairs(load(patch, i + 2 * LANES), b2), t2 + dot_pairs(b2, b2)
        s3, t3 = s3 + dot_pairs(load(patch, i + 3 * LANES), b3), t3 + dot_pairs(b3, b3)
        j += 2 * row_stride
    return np.float32(sum_of_lanes((s0 + s1) + (s2 + s3))), np.float32(sum_of_lanes((t0 + t1) + (t2 + t3)))


@inline_kernel
def _copy_patch(maps: np.ndarray, start: int, row_stride: int, patch: np.ndarray) -> None:
    """Copy the patch of `maps` at the flat index `start` into the flat array `patch`."""
    j = start
    for i in range(0, len(patch), 2 * LANES):
        store(patch, i, load(maps, j))
        store(patch, i + LANES, load(maps, j + LANES))
        j += row_stride


@inline_kernel
def _fill_gram(
    atoms: np.ndarray, inverse_lengths: np.ndarray, products: np.ndarray, gram: np.ndarray
) -> None:
    """Fill `gram` with the cosines of all pairs of atoms, multiplying two atoms by four at a time."""
    size = atoms.shape[1]
    for i in range(0, len(gram), 2):
        for j in range(0, i + 1, UNROLL):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(np.int32(0))
            for k in range(0, size, LANES):
                a, b = load(atoms, i * size + k), load(atoms, (i + 1) * size + k)
                start = j * size + k
                v0, v1 = load(atoms, start), load(atoms, start + size)
                v2, v3 = load(atoms, start + 2 * size), load(atoms, start + 3 * size)
                a0, b0 = a0 + dot_pairs(a, v0), b0 + dot_pairs(b, v0)
                a1, b1 = a1 + dot_pairs(a, v1), b1 + dot_pairs(b, v1)
                a2, b2 = a2 + dot_pairs(a, v2), b2 + dot_pairs(b, v2)
                a3, b3 = a3 + dot_pairs(a, v3), b3 + dot_pairs(b, v3)
            row_a, row_b = products[i][j:], products[i + 1][j:]
            row_a[0], row_a[1], row_a[2], row_a[3] = (
                sum_of_lanes(a0),
                sum_of_lanes(a1),
                sum_of_lanes(a2),
                sum_of_lanes(a3),
            )
            row_b[0], row_b[1], row_b[2], row_b[3] = (
                sum_of_lanes(b0),
                sum_of_lanes(b1),
                sum_of_lanes(b2),
                sum_of_lanes(b3),
            )
    for i in range(len(gram)):
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = np.float32(products[i, j]) * inverse_lengths[i] * inverse_lengths[j]


@kernel
def compare_patches(
    probe: np.ndarray,
    targets: np.ndarray,
    shifts: np.ndarray,
    slack: int,
    atoms: np.ndarray,
    inverse_lengths: np.ndarray,
    products: np.ndarray,
    cosines: np.ndarray,
    grams: np.ndarray,
) -> None:
    """Fill `cosines` with ``Dᵀy`` and `grams` with ``DᵀD``, for each patch ``y`` of the probe's map.

    ``D`` holds the patch's match in each target, which is at its shift or up to `slack` pixels from there,
    wherever it fits best. `atoms`, `inverse_lengths` and `products` are scratch space for each target.
    `atoms` and `products` need `UNROLL` more rows, and `products` as many more columns.
    """
    cell_side = len(probe) // CELLS_PER_SIDE
    zoom = cell_side // CELL_SIDE  # This map's pixels per coarse pixel.
    per_pixel = _CELL_ROW // cell_side  # Elements per pixel.
    margin = (targets.shape[1] - len(probe)) // 2
    row_stride = targets.shape[2]
    probe_patch = atoms[len(atoms) - 1]
    for patch in range(N_PATCHES):
        top, left = cell_side * (patch // PATCHES_PER_SIDE), cell_side * (patch % PATCHES_PER_SIDE)
        _copy_patch(probe, top * probe.shape[1] + left * per_pixel, probe.shape[1], probe_patch)
        _, squared_length = _patch_products(probe_patch, probe_patch, 0, 2 * LANES)
        probe_length = np.sqrt(squared_length + _FLAT_PATCH_ENERGY)
        for target in range(len(targets)):
            row = target * targets.shape[1] + margin + top + zoom * shifts[0, patch, target]
            column = margin + left + zoom * shifts[1, patch, target]
            best_fit, best_start, best_inverse_length = np.float32(-np.inf), 0, np.float32(0)
            for down in range(-slack, slack + 1):
                for right in range(-slack, slack + 1):
                    start = (row + down) * row_stride + (column + right) * per_pixel
                    product, squared_length = _patch_products(probe_patch, targets, start, row_stride)
                    inverse_length = np.float32(1) / np.sqrt(squared_length + _FLAT_PATCH_ENERGY)
                    fit = product * inverse_length
                    if fit > best_fit:
                        best_fit, best_start, best_inverse_length = fit, start, inverse_length
            cosines[patch, target] = best_fit / probe_length
            inverse_lengths[target] = best_inverse_length
            _copy_patch(targets, best_start, row_stride, atoms[target])
        _fill_gram(atoms, inverse_lengths, products, grams[patch])


@kernel
def add_agreement(shifts: np.ndarray, pairs: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    """Add the agreement of each pair of patches to the `sums` of both, for each target.

    The agreement is the entry of `table` at the squared distance between the two patches' shifts.
    """
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        for target in range(sums.shape[1]):
            down = shifts[0, first, target] - shifts[0, second, target]
            right = shifts[1, first, target] - shifts[1, second, target]
            agreement = table[np.uint32(down * down + right * right)]
            sums[first, target] += agreement
            sums[second, target] += agreement


@kernel
def solve_systems(systems: np.ndarray, values: np.ndarray, factors: np.ndarray) -> None:
    """Solve positive definite `systems` ``(n, n, n_systems)`` by Gaussian elimination in the upper triangle.

    The solutions replace the right-hand sides in `values`, ``(n, n_systems)``. `systems` is overwritten, and
    `factors` is scratch space. The systems lie along the last axis so that all take each step together. They
    are so small that calling LAPACK for each would take longer than solving it.
    """
    n, n_systems = values.shape
    for i in range(n):
        for j in range(i + 1, n):
            for s in range(n_systems):
                factors[s] = systems[i, j, s] / systems[i, i, s]
                values[j, s] -= factors[s] * values[i, s]
            for k in range(j, n):
                pivot_entry, entry = systems[i][k], systems[j][k]
                for s in range(n_systems):
                    entry[s] -= factors[s] * pivot_entry[s]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            for s in range(n_systems):
                values[i, s] -= systems[i, j, s] * values[j, s]
        for s in range(n_systems):
            values[i, s] /= systems[i, i, s]
