"""The compiled search of `ChiSquareIndex`. For a batch of probes, it does the following.

1. Encode the probes, and compare them with the centroids of the inverted lists.
2. *Sweep* the lists, the nearest first. An image that `code_blocks` does not rule out, and whose code is near
   enough, joins the probe's *shortlist*. `Pruning` says what is near enough.
3. Re-rank the shortlist by the true distance, skipping candidates that the lower bound rules out.
4. In an exact search, sweep again, and re-rank every image that the bound does not rule out.

The probes of a batch share each block while it is in the CPU cache, but no probe affects another's search.

A *candidate* is one int64, ``code distance * _ROW_LIMIT + stored row``, so candidates sort by code distance.
A probe's *radius* is the k-th least code distance so far. A list's *gap* is how much further from the probe
its centroid is than the nearest one, without squaring. `codes` defines the other terms.
"""

from typing import NamedTuple

import numpy as np

from fewface.kernels.jit import inline_kernel, kernel, run_in_threads
from fewface.kernels.simd import (
    LANES,
    load,
    lowest_set_bit,
    prefetch,
    splat,
    squared_diff_pairs,
    sum_of_lanes,
)
from fewface.search.base import SearchResult
from fewface.search.index.code_blocks import BLOCK_ROWS, compare_block, quantize_code, threshold_for
from fewface.search.index.codes import BATCH_ROWS, Encoder, EncodingBuffers, encode_batch, max_code_distance
from fewface.search.index.int8_quantization import Int8Probes, Int8Rows, int8_bound_exceeds, quantize_probe
from fewface.search.index.inverted_lists import InvertedLists
from fewface.search.kernels import chi2_early_abandon, cosine_distance
from fewface.search.metrics import prepare_rows

_ROW_LIMIT = 2**32  # This exceeds every stored row, so a candidate's low 32 bits can hold one.
_PREFETCH_AHEAD = 256  # How many features ahead of a χ² sum its own row is prefetched.
_SPARE_CANDIDATES = 4 * BLOCK_ROWS  # A shortlist is re-ranked early if this extra room runs out.
_MAX_BATCH_CANDIDATES = 2**22  # This limits the memory of a batch's shortlists to about 32 MB.
# The probes that sweep a gallery with lists together. With this many, waiting for memory takes a small share
# of the time. A smaller gallery is in the CPU cache anyway.
_SWEEP_PROBES = 40 * BATCH_ROWS
_CHUNK_STEPS = 32  # The probes take turns on blocks with this many steps in all, which fit the L1 cache.
# A sweep takes the lists in bands, which end at these multiples of a probe's mean gap. An early find then
# rules out more of the later lists. More bands would each read the gallery from memory again.
_BAND_EDGES = (-1.0, 0.0, 0.5, np.inf)
# A probe's `depth` counts this many parts to a step. It falls by one for each block that its first test rules
# out, and else rises by `_DEPTH_RISE`. So about one first test in nine fails, and stalls the processor.
_DEPTH_PER_STEP, _DEPTH_RISE = 32, 8
_LIKELY_ROUNDING = 2  # Three standard deviations of the int8 rounding error along any one direction.


class IndexData(NamedTuple):
    """Everything that a search reads. The stored rows are those of `fitted`, followed by those of `added`."""

    fitted: np.ndarray  # The features that ``fit`` or ``load`` stored, which may be a memory map.
    added: np.ndarray  # The features that ``add`` has stored since.
    int8_rows: Int8Rows  # One per stored row.
    encoder: Encoder
    lists: InvertedLists


class Pruning(NamedTuple):
    """What a search skips, although no bound rules it out. The defaults skip nothing."""

    prefix_ratios: np.ndarray  # It skips an image if a prefix's distance exceeds its ratio times the radius,
    code_ratio: float = np.inf  # or if the code distance exceeds this, which is at least 1, times the radius,
    bound_ratio: float = 1.0  # or this times the most that the distance of the k-th neighbour allows,
    int8_ratio: float = 1.0  # or if its int8 row proves it further than this times that distance.
    list_ratio: float = np.inf  # It skips a list whose gap exceeds this times the root of the radius.
    max_candidates: int = 0  # Unless this is 0, the first sweep keeps only so many candidates.
    is_exact: bool = False  # Whether the second sweep follows, in which the radius stays infinite.


_PROBE_STATE = np.dtype(
    [
        ("radius", float),
        ("max_code_distance", float),  # That of a candidate.
        ("max_gap", float),  # That of a list that is read, divided by the mean gap.
        ("mean_gap", float),
        ("depth", int),  # How much of a block is compared before the first test.
        ("n_candidates", int),  # The length of the shortlist.
    ]
)


class _Batch(NamedTuple):
    """One thread's working memory. Unless noted, each array has a row per probe."""

    encoding: EncodingBuffers  # It serves `BATCH_ROWS` probes at a time.
    states: np.ndarray  # Records of the type `_PROBE_STATE`.
    codes: np.ndarray
    u: np.ndarray  # This and the next three are described in `code_blocks`.
    squared_norms: np.ndarray
    slacks: np.ndarray
    thresholds: np.ndarray
    gaps: np.ndarray  # (n_lists, n_probes), divided by each probe's mean gap.
    readers: np.ndarray  # The probes that read the current list.
    hits: np.ndarray  # Rows of a probe, a block, and the bits of its images that `compare_block` passed.
    shortlists: np.ndarray  # Candidates in ascending order.
    int8_probes: Int8Probes  # They have no columns unless the search uses int8 rows.

    @classmethod
    def allocate(cls, n_probes: int, data: IndexData, k: int, pruning: Pruning) -> "_Batch":
        lists, capacity = data.lists, max(k, pruning.max_candidates) + _SPARE_CANDIDATES
        n = min(n_probes, _SWEEP_PROBES if len(lists.centroids) else BATCH_ROWS)
        n = min(n, 1 + _MAX_BATCH_CANDIDATES // capacity)
        uses_int8 = pruning.is_exact or pruning.int8_ratio < 1
        per_step = n, len(pruning.prefix_ratios)
        return cls(
            encoding=EncodingBuffers.allocate(n, data.encoder),
            states=np.empty(n, _PROBE_STATE),
            codes=np.empty((n, lists.codes.shape[1]), np.int32),
            u=np.empty((n, lists.codes.shape[1] // 2), np.int32),
            squared_norms=np.empty(per_step),
            slacks=np.empty(per_step),
            thresholds=np.empty(per_step, np.int32),
            gaps=np.zeros((len(lists.block_starts) - 1, n), np.float32),
            readers=np.empty(n, np.int64),
            hits=np.empty((n * _CHUNK_STEPS, 3), np.int64),
            shortlists=np.empty((n, capacity), np.int64),
            int8_probes=Int8Probes.allocate(n, uses_int8 * data.int8_rows.squared_norms.shape[1]),
        )


@inline_kernel
def _code_distance(a: np.ndarray, b: np.ndarray) -> int:
    """Return the squared distance between `a` and as many leading pairs of `b`."""
    sums = splat(np.int32(0))
    for k in range(0, len(a), LANES):
        sums = sums + squared_diff_pairs(load(a, k), load(b, k))
    return sum_of_lanes(sums)


@inline_kernel
def _prepare_probes(probes: np.ndarray, data: IndexData, batch: _Batch) -> bool:
    """Do step 1 of the search. Return whether all probes are valid."""
    encoding, centroids = batch.encoding, data.lists.centroids
    for p in range(len(probes)):
        i = p % BATCH_ROWS
        if i == 0 and not encode_batch(probes[p : p + BATCH_ROWS], data.encoder, encoding):
            return False
        for k in range(batch.codes.shape[1]):
            batch.codes[p, k] = encoding.code_pairs[i, k]
        u = batch.u[p].view(np.int8)
        quantize_code(encoding.codes[i], data.lists.blocks, u, batch.squared_norms[p], batch.slacks[p])
        if batch.int8_probes.squared_norms.size:
            quantize_probe(encoding.phi[i], data.encoder, batch.int8_probes, p)
        gaps, nearest, total = batch.gaps[:, p], np.float32(np.inf), 0.0
        for j in range(len(centroids)):
            gaps[j] = np.sqrt(np.float32(_code_distance(centroids[j], batch.codes[p])))
            nearest = min(nearest, gaps[j])
        for j in range(len(centroids)):
            total += gaps[j] - nearest
        batch.states[p].mean_gap = (1 + total) / len(gaps)
        for j in range(len(centroids)):
            gaps[j] = (gaps[j] - nearest) / np.float32(batch.states[p].mean_gap)
    return True


@inline_kernel
def _set_limits(p: int, data: IndexData, pruning: Pruning, batch: _Batch, rho: float) -> None:
    """Set what probe `p` still looks for, from its radius and the distance `rho` of its k-th neighbour."""
    state, scale = batch.states[p], data.lists.blocks.scale
    state.max_code_distance = min(max_code_distance(data.encoder, rho), pruning.code_ratio * state.radius)
    if 0 < pruning.max_candidates == state.n_candidates and state.radius < np.inf:
        last = batch.shortlists[p, state.n_candidates - 1] // _ROW_LIMIT
        state.max_code_distance = min(state.max_code_distance, last)
    max_gap = pruning.list_ratio * np.sqrt(state.radius) if state.radius < np.inf else np.inf
    state.max_gap = max_gap / state.mean_gap
    reach = scale * np.sqrt(state.max_code_distance)
    for step, slack in enumerate(batch.slacks[p]):
        certain = (reach + slack) ** 2
        # Most of the rounding error is orthogonal to the difference of two codes, so it adds in squares.
        likely_reach = scale * np.sqrt(pruning.prefix_ratios[step] * state.radius) + _LIKELY_ROUNDING
        likely = likely_reach**2 + slack**2
        batch.thresholds[p, step] = threshold_for(batch.squared_norms[p, step], min(certain, likely))


@inline_kernel
def _insert_neighbour(j: int, rho: float, index: np.ndarray, distance: np.ndarray) -> None:
    """Insert row `j`, at distance `rho`, among the k nearest so far if it is one of them."""
    rank = len(index)
    while rank > 0 and (rho < distance[rank - 1] or (rho == distance[rank - 1] and j < index[rank - 1])):
        if rank < len(index):
            index[rank], distance[rank] = index[rank - 1], distance[rank - 1]
        rank -= 1
    if rank < len(index):
        index[rank], distance[rank] = j, rho


@inline_kernel
def _is_neighbour(j: int, index: np.ndarray) -> bool:
    """Return whether row `j` is among the k nearest so far, as it may be in the second sweep."""
    found = False
    for neighbour in index:
        found |= neighbour == j
    return found


@kernel
def _rerank(
    p: int, probe: np.ndarray, data: IndexData, pruning: Pruning, batch: _Batch, result: SearchResult
) -> None:
    """Empty the shortlist of probe `p` into its k nearest neighbours in `result`.

    A candidate is skipped if its code or its int8 row puts it further than the k-th neighbour so far.
    """
    state, encoder, fitted, added = batch.states[p], data.encoder, data.fitted, data.added
    index, distance = result.index[p], result.distance[p]
    candidates = batch.shortlists[p, : state.n_candidates]
    state.n_candidates = 0
    for i in range(len(candidates)):
        limit, has_k = state.max_code_distance, distance[-1] < np.inf
        if has_k:
            limit = min(limit, pruning.bound_ratio * max_code_distance(encoder, distance[-1]))
        if candidates[i] // _ROW_LIMIT > limit:
            break
        next_candidate = candidates[min(i + 1, len(candidates) - 1)]
        j, next_j = candidates[i] % _ROW_LIMIT, next_candidate % _ROW_LIMIT
        use_int8 = has_k and batch.int8_probes.squared_norms.size > 0
        if _is_neighbour(j, index):
            continue
        max_rho = pruning.int8_ratio * distance[-1]
        if use_int8 and int8_bound_exceeds(encoder, batch.int8_probes, p, data.int8_rows, j, next_j, max_rho):
            continue
        row = fitted[j] if j < len(fitted) else added[j - len(fitted)]
        if encoder.cosine:
            rho = cosine_distance(probe, row)
        else:
            # Prefetch the next candidate's row if it is likely to be needed, and else the rest of this one.
            next_row = fitted[next_j] if next_j < len(fitted) else added[next_j - len(fitted)]
            needs_next = not use_int8 and next_j != j and next_candidate // _ROW_LIMIT <= limit and has_k
            rho = chi2_early_abandon(
                probe, row, distance[-1], next_row if needs_next else row[_PREFETCH_AHEAD:]
            )
        result.n_distances[p] += 1
        _insert_neighbour(j, rho, index, distance)
    _set_limits(p, data, pruning, batch, distance[-1])


@inline_kernel
def _collect(
    p: int,
    probe: np.ndarray,
    block: int,
    near: int,
    data: IndexData,
    pruning: Pruning,
    is_first: bool,
    batch: _Batch,
    result: SearchResult,
) -> None:
    """Put a block's images that have a bit in `near` on probe `p`'s shortlist, if their codes qualify."""
    state, shortlist, k = batch.states[p], batch.shortlists[p], result.index.shape[1]
    max_candidates, has_changed = pruning.max_candidates * is_first, False
    while near:
        slot = block * BLOCK_ROWS + lowest_set_bit(near)
        near &= near - 1
        code_distance = _code_distance(data.lists.codes[slot], batch.codes[p])
        if code_distance > state.max_code_distance:
            continue
        candidate, rank = code_distance * _ROW_LIMIT + data.lists.rows[slot], state.n_candidates
        while rank > 0 and shortlist[rank - 1] > candidate:
            shortlist[rank] = shortlist[rank - 1]
            rank -= 1
        shortlist[rank] = candidate
        if max_candidates == 0 or state.n_candidates < max_candidates:
            state.n_candidates += 1
        has_changed = True
    if has_changed and is_first and state.n_candidates >= k:
        # The slack keeps the ratios from parting images whose codes differ only by rounding.
        state.radius = min(state.radius, shortlist[k - 1] // _ROW_LIMIT + data.encoder.slack**2)
        _set_limits(p, data, pruning, batch, result.distance[p, -1])
        # Drop the candidates that the new limit rules out.
        limit = state.max_code_distance
        while state.n_candidates and shortlist[state.n_candidates - 1] // _ROW_LIMIT > limit:
            state.n_candidates -= 1
    if state.n_candidates + BLOCK_ROWS > len(shortlist):
        _rerank(p, probe, data, pruning, batch, result)


@inline_kernel
def _find_readers(gaps: np.ndarray, low: float, high: float, states: np.ndarray, readers: np.ndarray) -> int:
    """Fill `readers` with the probes that need a list in the band from `low` to `high`. Return how many."""
    n_readers = 0
    for p in range(len(states)):
        readers[n_readers] = p  # To avoid a branch, always write, and advance only for a match.
        n_readers += (gaps[p] > low) & (gaps[p] <= high) & (gaps[p] <= states[p].max_gap)
    return n_readers


@inline_kernel
def _find_hits(lists: InvertedLists, start: int, stop: int, batch: _Batch, n_readers: int) -> int:
    """Compare the readers with blocks `start` to `stop`. Fill ``batch.hits``, and return their number.

    A search spends most of its time here. Collecting the hits in the same loop would slow it by a quarter.
    """
    n_hits = 0
    for p in batch.readers[:n_readers].view(np.uint64):  # An unsigned index needs no test for a negative.
        state, u, thresholds = batch.states[p], batch.u[p], batch.thresholds[p]
        depth, first_test = state.depth, state.depth // _DEPTH_PER_STEP
        for block in range(start, stop):
            near, step = compare_block(u, thresholds, lists.blocks, block, first_test)
            depth += _DEPTH_RISE if step > first_test else -1
            if near:
                batch.hits[n_hits, 0], batch.hits[n_hits, 1], batch.hits[n_hits, 2] = p, block, near
                n_hits += 1
                code = lists.codes[block * BLOCK_ROWS + lowest_set_bit(near)]
                for k in range(0, len(code), 2 * LANES):
                    prefetch(code, k)
        state.depth = min(max(depth, 0), _DEPTH_PER_STEP * len(thresholds) - 1)
    return n_hits


@inline_kernel
def _sweep(
    probes: np.ndarray, data: IndexData, pruning: Pruning, is_first: bool, batch: _Batch, result: SearchResult
) -> None:
    """Do steps 2 and 3 of the search, or else step 4."""
    lists, states = data.lists, batch.states[: len(probes)]
    for p, state in enumerate(states):
        state.radius, state.depth, state.n_candidates = np.inf, 0, 0
        _set_limits(p, data, pruning, batch, result.distance[p, -1])
    for band in range(1, len(_BAND_EDGES)):
        low, high, widest = _BAND_EDGES[band - 1], _BAND_EDGES[band], 0.0
        for state in states:
            widest = max(widest, state.max_gap)
        # A probe's limits narrow fastest in its first list, so there they are renewed after every block.
        size = 1 if is_first and band == 1 else max(1, _CHUNK_STEPS // len(pruning.prefix_ratios))
        for list_id in range(len(batch.gaps) if widest > low else 0):
            n_readers = _find_readers(batch.gaps[list_id], low, high, states, batch.readers)
            end = lists.block_starts[list_id + 1]
            for start in range(lists.block_starts[list_id], end if n_readers else 0, size):
                for i in range(_find_hits(lists, start, min(start + size, end), batch, n_readers)):
                    p, block, near = batch.hits[i, 0], batch.hits[i, 1], batch.hits[i, 2]
                    _collect(p, probes[p], block, near, data, pruning, is_first, batch, result)
        # The first sweep narrows its limits by codes alone, so it can leave the true distances to the end.
        if not is_first or high == np.inf:
            for p, state in enumerate(states):
                if state.n_candidates:
                    _rerank(p, probes[p], data, pruning, batch, result)


@kernel
def _scan(probes: np.ndarray, data: IndexData, pruning: Pruning, batch: _Batch, result: SearchResult) -> bool:
    """Search for one batch of probes. Return whether all are valid."""
    if not _prepare_probes(probes, data, batch):
        return False
    for p in range(len(probes)):
        for rank in range(result.index.shape[1]):
            result.index[p, rank], result.distance[p, rank] = -1, np.inf
    for sweep in range(1 + pruning.is_exact):
        _sweep(probes, data, pruning, sweep == 0, batch, result)
    return True


def find_neighbours(probes: np.ndarray, data: IndexData, k: int, pruning: Pruning) -> SearchResult:
    """Return the `k` nearest stored rows of each probe. Probes for the cosine must be prepared."""
    result = SearchResult.empty(len(probes), k)

    def search_rows(rows: slice) -> None:
        batch = _Batch.allocate(rows.stop - rows.start, data, k, pruning)
        for start in range(rows.start, rows.stop, len(batch.states)):
            part = slice(start, min(start + len(batch.states), rows.stop))
            outputs = SearchResult(result.index[part], result.distance[part], result.n_distances[part])
            if not _scan(probes[part], data, pruning, batch, outputs):
                prepare_rows(probes, "chi2")  # This raises an error that names the problem.

    # Each slice reads the lists from memory for itself, so a thread gets few slices.
    run_in_threads(search_rows, len(probes), 16 * probes.shape[1] + len(data.lists.rows), blocks_per_thread=2)
    return result
