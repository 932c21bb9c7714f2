"""The compiled search of `ChiSquareIndex`. For each probe, it does the following.

1. Encode the probe.
2. Find the *shortlist*: the candidates whose codes are nearest to the probe's. Only the prefix of every code
   is compared at first, and the rest, its *suffix*, only where the prefix is near enough. An approximate
   search of a large gallery reads only the nearest inverted lists.
3. Re-rank the shortlist by the true distance, skipping candidates that the lower bound rules out.
4. In an exact search, also re-rank every other image that the bound does not rule out.

A *candidate* is one int64, ``code distance * _ROW_LIMIT + stored row``, so candidates sort by code distance.
A *radius* is a limit on the code distance. `codes` defines the other terms.
"""

from typing import NamedTuple

import numpy as np

from fewface.kernels.jit import inline_kernel, kernel
from fewface.kernels.simd import (
    LANES,
    load,
    min_of_lanes,
    minimum,
    prefetch,
    splat,
    squared_diff_pairs,
    store,
    sum_of_lanes,
)
from fewface.search.index.codes import (
    BATCH_ROWS,
    INFINITY,
    TILE_ROWS,
    Encoder,
    EncodingBuffers,
    encode_batch,
    max_code_distance,
    multiply_tiles,
)
from fewface.search.index.int8_quantization import Int8Probe, Int8Rows, int8_bound_exceeds, quantize_probe
from fewface.search.index.inverted_lists import CodePrefixes, InvertedLists
from fewface.search.kernels import chi2_early_abandon, cosine_distance

_ROW_LIMIT = 2**32  # This exceeds every stored row, so a candidate's low 32 bits can hold one.
_MIN_BAND_WIDTH = 4096  # The least step in code distance by which `_update_shortlist` widens its search.
_LISTS_PER_CANDIDATE = 4  # An approximate search considers this many lists per place in the shortlist.
_PREFETCH_AHEAD = 256  # How many features ahead of a χ² sum its own row is prefetched.

# With fewer candidates than this, an approximate search also skips lists and candidates that are unlikely to
# win. With fewer than twice as many, it also skips suffixes. docs/search.md gives the rules.
_THOROUGH_CANDIDATES = 32


class IndexData(NamedTuple):
    """Everything that a search reads. The stored rows are those of `fitted`, followed by those of `added`."""

    fitted: np.ndarray  # The features that ``fit`` or ``load`` stored, which may be a memory map.
    added: np.ndarray  # The features that ``add`` has stored since.
    int8_rows: Int8Rows  # One per stored row.
    encoder: Encoder
    lists: InvertedLists


class ScanBuffers(NamedTuple):
    """One thread's working memory.

    The *first pass* compares a batch of probes with all centroids if the search uses inverted lists, and
    otherwise with the prefixes of all images. Then the two buffers for a list are empty.
    """

    encoding: EncodingBuffers
    first_pass: np.ndarray  # One row per probe of the batch: dot products, which become squared distances.
    first_minima: np.ndarray  # For the current probe, the least of those distances in each tile.
    list_pass: np.ndarray  # The same two buffers for the current probe and the prefixes of one list.
    list_minima: np.ndarray
    candidates: np.ndarray  # The shortlist, followed by spare room for a candidate per slot of one pass.
    int8_probe: Int8Probe

    @classmethod
    def allocate(cls, n_probes: int, shortlist_size: int, use_lists: bool, data: IndexData) -> "ScanBuffers":
        encoding = EncodingBuffers.allocate(n_probes, data.encoder)
        if use_lists:
            first_pass_size = len(data.lists.centroid_prefixes.squared_norms)
            n_spare = list_pass_size = data.lists.max_list_slots
        else:
            n_spare = first_pass_size = len(data.lists.rows)
            list_pass_size = 0
        return cls(
            encoding=encoding,
            first_pass=np.empty((len(encoding.codes), first_pass_size), np.int32),
            first_minima=np.empty(first_pass_size // TILE_ROWS, np.int32),
            list_pass=np.empty((1, list_pass_size), np.int32),
            list_minima=np.empty(list_pass_size // TILE_ROWS, np.int32),
            candidates=np.empty(shortlist_size + n_spare + 1, np.int64),
            int8_probe=Int8Probe.allocate(data.int8_rows),
        )


@inline_kernel
def _products_to_distances(
    code: np.ndarray, prefixes: CodePrefixes, start: int, products: np.ndarray, tile_minima: np.ndarray
) -> int:
    """Turn the dot products of `code` with the prefixes from slot `start` on into squared distances.

    `products` is overwritten, and `tile_minima` gets each tile's least distance. Return the least of all.
    """
    code_norm = splat(np.int32(0))  # This becomes the squared norm of the code's prefix, in every lane.
    for k in range(0, prefixes.tiles.shape[1], LANES):
        code_norm = code_norm + squared_diff_pairs(load(code, k), splat(np.int32(0)))
    code_norm = splat(sum_of_lanes(code_norm))
    lowest = INFINITY
    for tile in range(len(tile_minima)):
        i, j = tile * TILE_ROWS, tile * TILE_ROWS + LANES
        first = code_norm + load(prefixes.squared_norms, start + i) - load(products, i) - load(products, i)
        second = code_norm + load(prefixes.squared_norms, start + j) - load(products, j) - load(products, j)
        store(products, i, first)
        store(products, j, second)
        tile_minima[tile] = min_of_lanes(minimum(first, second))
        lowest = tile_minima[tile] if tile_minima[tile] < lowest else lowest
    return lowest


@inline_kernel
def _code_distance(a: np.ndarray, b: np.ndarray, first_pair: int) -> int:
    """Return the squared distance between two codes, leaving out the pairs before `first_pair`."""
    sums = splat(np.int32(0))
    for k in range(first_pair, len(a), LANES):
        sums = sums + squared_diff_pairs(load(a, k), load(b, k))
    return sum_of_lanes(sums)


@inline_kernel
def _collect_candidates(
    code: np.ndarray,
    lists: InvertedLists,
    start: int,
    prefix_distances: np.ndarray,
    tile_minima: np.ndarray,
    above: int,
    up_to: int,
    candidates: np.ndarray,
) -> tuple[int, int]:
    """Fill `candidates` with the images from slot `start` on whose prefix distance is in (`above`, `up_to`].

    Return their number, and the least distance that the suffix added for any of them.
    """
    count, min_suffix = 0, INFINITY
    for tile in range(len(tile_minima)):
        if tile_minima[tile] <= up_to:
            for j in range(tile * TILE_ROWS, (tile + 1) * TILE_ROWS):
                candidates[count] = j  # To avoid a branch, always write, and advance only for a match.
                count += (prefix_distances[j] > above) & (prefix_distances[j] <= up_to)
    # This is a loop of its own, without branches, so that the reads of the scattered codes overlap.
    for i in range(count):
        j = candidates[i]
        suffix_distance = _code_distance(code, lists.codes[start + j], lists.prefixes.tiles.shape[1])
        candidates[i] = (prefix_distances[j] + suffix_distance) * _ROW_LIMIT + lists.rows[start + j]
        min_suffix = min(min_suffix, suffix_distance)
    return count, min_suffix


@inline_kernel
def _update_shortlist(
    code: np.ndarray,
    lists: InvertedLists,
    start: int,
    products: np.ndarray,
    tile_minima: np.ndarray,
    shortlist: np.ndarray,
    spare: np.ndarray,
    suffix_weight: float,
    min_suffix: int,
) -> int:
    """Merge the nearest of the images from slot `start` on into the sorted `shortlist`.

    `products` holds the dot products of their prefixes with `code`, and is left holding the prefix distances.
    A prefix is never further than its whole code, so the images are taken in widening bands of prefix
    distance, until a band reaches the last candidate of the shortlist.

    `min_suffix` is the least distance that any suffix has added so far, and its new value is returned. Every
    suffix is assumed to add at least `suffix_weight` times that. A weight of 0 misses no candidate.
    """
    above = _products_to_distances(code, lists.prefixes, start, products, tile_minima) - 1
    while True:
        radius = shortlist[-1] // _ROW_LIMIT
        radius -= int(suffix_weight * min_suffix) * (radius < INFINITY - 1)  # Only if the shortlist is full.
        if above >= radius:
            return min_suffix
        up_to = min(above + above // 2 + _MIN_BAND_WIDTH, radius)
        count, band_min = _collect_candidates(code, lists, start, products, tile_minima, above, up_to, spare)
        min_suffix = min(min_suffix, band_min)
        for candidate in spare[:count]:
            if candidate < shortlist[-1]:
                rank = len(shortlist) - 1
                while rank > 0 and shortlist[rank - 1] > candidate:
                    shortlist[rank] = shortlist[rank - 1]
                    rank -= 1
                shortlist[rank] = candidate
        above = up_to


@inline_kernel
def _pop_nearest(distances: np.ndarray, tile_minima: np.ndarray) -> tuple[int, int]:
    """Return the position and the value of the least of `distances`, and replace it with `INFINITY`."""
    lowest = np.int32(INFINITY)
    for tile in range(len(tile_minima)):
        lowest = min(lowest, tile_minima[tile])
    tile = 0
    while tile_minima[tile] > lowest:
        tile += 1
    position = start = tile * TILE_ROWS
    while distances[position] > lowest:
        position += 1
    distances[position] = INFINITY
    tile_minima[tile] = min_of_lanes(minimum(load(distances, start), load(distances, start + LANES)))
    return position, int(lowest)


@inline_kernel
def _scan_nearest_lists(
    i: int,
    lists: InvertedLists,
    thoroughness: float,
    buffers: ScanBuffers,
    shortlist: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Fill the shortlist of the batch's probe `i` from the lists whose centroids are nearest to it.

    `_LISTS_PER_CANDIDATE` lists are considered per place in the shortlist, and more if it is not yet full.

    All of a list lies beyond the plane midway between its centroid and the probe's nearest centroid. The list
    is skipped if the squared distance to that plane exceeds `thoroughness` times the shortlist's radius. A
    value under 1 loses little, since few neighbours lie straight across the plane.
    """
    codes, distances = buffers.encoding.code_pairs[i:], buffers.first_pass[i]
    _products_to_distances(codes[0], lists.centroid_prefixes, 0, distances, buffers.first_minima)
    nearest_list, nearest_distance, min_suffix, suffix_weight = (
        0,
        0,
        INFINITY,
        max(0.0, 1 - len(shortlist) / (2 * _THOROUGH_CANDIDATES)),
    )
    for rank in range(len(lists.centroids)):
        radius = shortlist[-1] // _ROW_LIMIT
        is_full = radius < INFINITY - 1
        if is_full and rank >= _LISTS_PER_CANDIDATE * len(shortlist):
            break
        list_id, distance = _pop_nearest(distances, buffers.first_minima)
        if rank == 0:
            nearest_list, nearest_distance = list_id, distance
        centroid_gap = _code_distance(lists.centroids[list_id], lists.centroids[nearest_list], 0)
        first_tile, end_tile = lists.tile_starts[list_id], lists.tile_starts[list_id + 1]
        # The squared distance to the plane is (distance − nearest_distance)² / (4 · centroid_gap).
        if not is_full or float(distance - nearest_distance) ** 2 <= 4 * thoroughness * radius * centroid_gap:
            tiles = lists.prefixes.tiles[first_tile:end_tile]
            for k in range(0, tiles.size, TILE_ROWS):
                prefetch(tiles, k)
            multiply_tiles(codes, 1, tiles, buffers.list_pass)
            tile_minima = buffers.list_minima[: end_tile - first_tile]
            min_suffix = _update_shortlist(
                codes[0],
                lists,
                first_tile * TILE_ROWS,
                buffers.list_pass[0],
                tile_minima,
                shortlist,
                spare,
                suffix_weight,
                min_suffix,
            )


@inline_kernel
def _insert_neighbour(j: int, rho: float, index: np.ndarray, distance: np.ndarray) -> bool:
    """Insert row `j`, at distance `rho`, among the k nearest so far. Return whether it is one of them."""
    rank = len(index)
    while rank > 0 and (rho < distance[rank - 1] or (rho == distance[rank - 1] and j < index[rank - 1])):
        if rank < len(index):
            index[rank], distance[rank] = index[rank - 1], distance[rank - 1]
        rank -= 1
    if rank < len(index):
        index[rank], distance[rank] = j, rho
    return rank < len(index)


@inline_kernel
def _rerank(
    probe: np.ndarray,
    data: IndexData,
    candidates: np.ndarray,
    thoroughness: float,
    int8_probe: Int8Probe,
    use_int8: bool,
    index: np.ndarray,
    distance: np.ndarray,
) -> int:
    """Update the k nearest neighbours, `index` and `distance`, with the true distances of the candidates.

    A candidate is skipped if its code distance, or with `use_int8` its int8 row, proves it to be further than
    the k-th neighbour so far. A `thoroughness` under 1 skips more: the radius then reaches only that fraction
    of the way from the code of the latest neighbour to the bound. Return the number of distances begun.
    """
    n_distances, radius = 0, float(max_code_distance(data.encoder, distance[-1]))
    fitted, added = data.fitted, data.added
    for i in range(len(candidates)):
        j, code_distance = candidates[i] % _ROW_LIMIT, candidates[i] // _ROW_LIMIT
        if code_distance > radius:
            continue
        next_candidate = candidates[min(i + 1, len(candidates) - 1)]
        if use_int8 and int8_bound_exceeds(
            data.encoder, int8_probe, data.int8_rows, j, next_candidate % _ROW_LIMIT, distance[-1]
        ):
            continue
        row = fitted[j] if j < len(fitted) else added[j - len(fitted)]
        if data.encoder.cosine:
            rho = cosine_distance(probe, row)
        else:
            # Prefetch the next candidate's row if it is likely to be needed, and else the rest of this one.
            next_j = next_candidate % _ROW_LIMIT
            next_row = fitted[next_j] if next_j < len(fitted) else added[next_j - len(fitted)]
            needs_next = not use_int8 and next_candidate // _ROW_LIMIT <= radius and n_distances > 0
            rho = chi2_early_abandon(
                probe, row, distance[-1], next_row if needs_next else row[_PREFETCH_AHEAD:]
            )
        n_distances += 1
        if _insert_neighbour(j, rho, index, distance) and distance[-1] < np.inf:
            radius = code_distance + thoroughness * (
                max_code_distance(data.encoder, distance[-1]) - code_distance
            )
    return n_distances


@kernel
def scan(
    probes: np.ndarray,
    data: IndexData,
    shortlist_size: int,
    thoroughness: float,
    exact: bool,
    buffers: ScanBuffers,
    index: np.ndarray,
    distance: np.ndarray,
    n_distances: np.ndarray,
) -> bool:
    """Find each probe's k nearest stored rows. Return whether all probes are valid.

    `index` and `distance` have the shape (n_probes, k), and `n_distances` must start as zeros. The numbered
    steps are those of the module's docstring.
    """
    encoder, lists, use_lists = data.encoder, data.lists, buffers.list_pass.size > 0
    shortlist, spare = buffers.candidates[:shortlist_size], buffers.candidates[shortlist_size:]
    for start in range(0, len(probes), BATCH_ROWS):
        # Step 1, and the first pass, for a whole batch.
        batch = probes[start : start + BATCH_ROWS]
        if not encode_batch(batch, encoder, buffers.encoding):
            return False
        prefixes = lists.centroid_prefixes if use_lists else lists.prefixes
        multiply_tiles(buffers.encoding.code_pairs, len(batch), prefixes.tiles, buffers.first_pass)
        for i in range(len(batch)):
            # Step 2. An empty place in the shortlist has the code distance INFINITY − 1.
            p, code = start + i, buffers.encoding.code_pairs[i]
            for rank in range(shortlist_size):
                shortlist[rank] = (INFINITY - 1) * _ROW_LIMIT
            if use_lists:
                _scan_nearest_lists(i, lists, thoroughness, buffers, shortlist, spare)
            else:
                _update_shortlist(
                    code,
                    lists,
                    0,
                    buffers.first_pass[i],
                    buffers.first_minima,
                    shortlist,
                    spare,
                    0.0,
                    INFINITY,
                )
            for neighbour in range(distance.shape[1]):
                distance[p, neighbour] = np.inf
            # Round 0 is step 3, which makes the radius small. Round 1 is step 4.
            candidates, int8_probe, use_int8 = shortlist, buffers.int8_probe, False
            for rerank_round in range(1 + exact):
                if rerank_round:
                    radius, n_kept = max_code_distance(encoder, distance[p, -1]), 0
                    count, _ = _collect_candidates(
                        code, lists, 0, buffers.first_pass[i], buffers.first_minima, -1, radius, spare
                    )
                    # Keep the candidates that are within the radius and were not on the shortlist.
                    for candidate in spare[:count]:
                        spare[n_kept] = candidate
                        n_kept += candidate > shortlist[-1] and candidate // _ROW_LIMIT <= radius
                    candidates = spare[:n_kept]
                    use_int8 = n_kept > 0 and len(int8_probe.squared_norms) > 0
                    if use_int8:
                        quantize_probe(buffers.encoding.phi[i], encoder, int8_probe)
                n_distances[p] += _rerank(
                    batch[i], data, candidates, thoroughness, int8_probe, use_int8, index[p], distance[p]
                )
    return True


def thoroughness_for(n_candidates: int | None) -> float:
    """Return the fraction of the radius that a search covers. At 1, it skips only what cannot win."""
    return 1.0 if n_candidates is None else min(1.0, n_candidates / _THOROUGH_CANDIDATES)
