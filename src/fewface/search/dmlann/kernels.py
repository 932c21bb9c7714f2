"""The compiled search of D-ML-ANN, which is steps 2 to 9 of the paper's Algorithm 1, and that of DEM.

To *check* a gallery image is to compute its distance ρ to the probe x. Both methods check a few images, use
the matrix P to give every unchecked image μ a *cost*, and check the images of least cost next. They differ in
the cost, and in how many images they check. The package's docstring lists the paper's symbols.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from fewface.kernels.jit import inline_kernel, kernel
from fewface.kernels.simd import LANES, load, min_of_lanes, minimum, splat
from fewface.search.kernels import chi2_prefetching, cosine_distance, is_histogram

# This is added to P[μ, r] before dividing by it, since it is 0 for duplicate images.
_EPSILON = np.float32(1e-20)
# The cost that marks an image as checked. NaN stays NaN in sums, and fails every comparison.
_CHECKED = np.float32(np.nan)


class SearchGuide(NamedTuple):
    """What ``fit`` precomputes to guide the search of a gallery of n images in K clusters."""

    P: np.ndarray  # (n, n): the distances between the gallery images.
    members: np.ndarray  # (n,): the gallery rows, sorted by cluster and then by row.
    cluster_starts: np.ndarray  # (K + 1,): cluster c is members[cluster_starts[c]:cluster_starts[c + 1]].
    seeds: np.ndarray  # (K,): the first image to check in each cluster.
    prior_cost: np.ndarray  # (n,): −ln p_μ, each image's cost before any image is checked.
    dem_candidates: int  # The number of images that DEM checks per iteration. 0 selects D-ML-ANN.


class SearchBuffers(NamedTuple):
    """One thread's working memory, reused from probe to probe.

    The paper keeps a queue of checked images for each cluster. Here one array holds all the checked images,
    and each cluster keeps only the size and the sum of its queue, which is all that eq. 9 needs.
    """

    cost: np.ndarray  # (n,): each image's cost, or `_CHECKED`.
    selected: np.ndarray  # (n,): the images to check next. Those of cluster c begin at cluster_starts[c].
    checked: np.ndarray  # (n,): the images r₁, r₂, ... in the order in which they were checked.
    checked_rho: np.ndarray  # (n,): their distances to the probe, ρ(x, rᵢ).
    iteration_ends: np.ndarray  # (n,): how many were checked by the end of each iteration, the seeds' first.
    weights: np.ndarray  # (K,): how many images each cluster checks next.
    queue_sizes: np.ndarray  # (K,): how many images each cluster has checked, k_j in eq. 9.
    queue_sums: np.ndarray  # (K,): the sum of their distances to the probe.

    @classmethod
    def allocate(cls, guide: SearchGuide) -> "SearchBuffers":
        n, n_clusters = len(guide.members), len(guide.seeds)
        return cls(
            cost=np.empty(n, np.float32),
            selected=np.empty(n, np.int64),
            checked=np.empty(n, np.int64),
            checked_rho=np.empty(n, np.float32),
            iteration_ends=np.empty(n, np.int64),
            weights=np.empty(n_clusters, np.int64),
            queue_sizes=np.empty(n_clusters, np.int64),
            queue_sums=np.empty(n_clusters, np.float64),
        )


@inline_kernel
def _add_likelihood_cost(cost: np.ndarray, P_r: np.ndarray, rho: float) -> None:
    """Add φ_μ(r) = (ρ(x, r) − P[μ, r])² / P[μ, r] (eq. 6) to the cost of every image μ.

    r is one checked image, `P_r` is its row of the symmetric matrix P, and `rho` is ρ(x, r).
    """
    for mu in range(len(cost)):
        difference = rho - P_r[mu]
        cost[mu] += difference * difference / (P_r[mu] + _EPSILON)


@inline_kernel
def _set_dem_cost(cost: np.ndarray, P_r: np.ndarray, rho: float) -> None:
    """Set the cost of every unchecked image μ to |ρ(x, r) − P[μ, r]|, for the nearest checked image r."""
    for mu in range(len(cost)):
        cost[mu] = abs(rho - P_r[mu]) if cost[mu] == cost[mu] else _CHECKED  # Only NaN differs from itself.


@inline_kernel
def _argmin_left(cost: np.ndarray) -> int:
    """Return the first unchecked image of least cost in the whole gallery."""
    # Find the least cost, two vectors at a time. `minimum` ignores a NaN in its first argument.
    simd_end = len(cost) - len(cost) % (2 * LANES)
    min0 = min1 = splat(np.inf)
    for j in range(0, simd_end, 2 * LANES):
        min0, min1 = minimum(load(cost, j), min0), minimum(load(cost, j + LANES), min1)
    lowest = min_of_lanes(minimum(min0, min1))
    for j in range(simd_end, len(cost)):
        lowest = cost[j] if cost[j] < lowest else lowest
    # Find the first pair of vectors that has this cost, and then its position.
    j = 0
    while (
        j < simd_end
        and min_of_lanes(minimum(load(cost, j), minimum(load(cost, j + LANES), splat(np.inf)))) > lowest
    ):
        j += 2 * LANES
    while cost[j] != lowest:
        j += 1
    return j


@inline_kernel
def _select_least_cost(cost: np.ndarray, members: np.ndarray, selected: np.ndarray, weight: int) -> None:
    """Fill `selected` with a cluster's `weight` unchecked members of least cost (eq. 12), the least first."""
    if weight == 1 and len(members) == len(cost):  # This is ML-ANN's choice (eq. 5), which has a fast path.
        selected[0] = _argmin_left(cost)
    elif weight > 0:
        # An insertion sort. Once `selected` is full, `cutoff` is the cost of its last image.
        n_selected, cutoff = 0, np.float32(np.inf)
        for m in range(len(members)):
            member_cost = cost[np.uint64(members[m])]  # An unsigned index needs no test for a negative.
            if member_cost <= cutoff and (n_selected < weight or member_cost < cutoff):
                n_selected += n_selected < weight
                slot = n_selected - 1
                while slot > 0 and cost[selected[slot - 1]] > member_cost:
                    selected[slot] = selected[slot - 1]
                    slot -= 1
                selected[slot] = members[m]
                if n_selected == weight:
                    cutoff = cost[selected[n_selected - 1]]


@inline_kernel
def _update_weights(
    weights: np.ndarray,
    queue_sizes: np.ndarray,
    queue_sums: np.ndarray,
    cluster_starts: np.ndarray,
    dem_candidates: int,
) -> None:
    """Set how many images each cluster checks next: its weight, or all that it has left if that is fewer.

    D-ML-ANN's weight is ⌈largest average distance of any queue / average distance of this queue⌉ (eq. 11),
    and DEM's is the constant `dem_candidates`.
    """
    max_avg = 0.0  # Eq. 10.
    for c in range(len(weights)):
        max_avg = queue_sums[c] / queue_sizes[c] if queue_sums[c] / queue_sizes[c] > max_avg else max_avg
    for c in range(len(weights)):
        avg, n_left = (
            queue_sums[c] / queue_sizes[c],  # Eq. 9.
            cluster_starts[c + 1] - cluster_starts[c] - queue_sizes[c],
        )
        # The test for equality avoids 0/0 when every average is 0.
        weight = dem_candidates if dem_candidates else (1.0 if avg == max_avg else np.ceil(max_avg / avg))
        weights[c] = np.int64(weight) if weight < n_left else n_left


@inline_kernel
def _apply_threshold(
    checked: np.ndarray, checked_rho: np.ndarray, n_checked: int, threshold: float
) -> tuple[int, int]:
    """Replay the first `n_checked` checks, as a search that stops at the first distance under `threshold`.

    Return the position in `checked` of the nearest image up to there, and the number of checks that it made.
    Of equally near images, the first in the gallery wins.
    """
    best = 0
    for i in range(n_checked):
        if checked_rho[i] < checked_rho[best] or (
            checked_rho[i] == checked_rho[best] and checked[i] < checked[best]
        ):
            best = i
        if checked_rho[i] < threshold:
            return best, i + 1
    return best, n_checked


def _search_probes(
    probes: np.ndarray,
    gallery: np.ndarray,
    cosine: bool,
    guide: SearchGuide,
    buffers: SearchBuffers,
    thresholds: np.ndarray,
    max_iters: np.ndarray,
    index: np.ndarray,
    distance: np.ndarray,
    n_distances: np.ndarray,
) -> bool:
    """Run Algorithm 1 for each probe, under several stop rules at once. Return whether all probes are valid.

    Stop rule i is ``thresholds[i]`` with ``max_iters[i]``. The search goes on until every rule would have
    stopped it, and each rule's answer is then read from the checked images. The outputs `index`, `distance`
    and `n_distances` have the shape (n_probes, n_rules).
    """
    P, members, cluster_starts, seeds, prior_cost, dem_candidates = guide
    cost, selected, checked, checked_rho, iteration_ends, weights, queue_sizes, queue_sums = buffers
    n, n_clusters = len(members), len(seeds)
    threshold, max_iter = np.inf, 0
    for rule in range(len(max_iters)):
        threshold = thresholds[rule] if thresholds[rule] < threshold else threshold
        max_iter = max_iters[rule] if max_iters[rule] > max_iter else max_iter

    for p in range(len(probes)):
        if not (cosine or is_histogram(probes[p])):
            return False
        next_probe = probes[(p + 1) % len(probes)]
        for mu in range(n):
            cost[mu] = prior_cost[mu]
        # Step 2: every queue starts with its cluster's seed (eq. 8).
        for c in range(n_clusters):
            selected[cluster_starts[c]], weights[c], queue_sizes[c], queue_sums[c] = seeds[c], 1, 0, 0.0
        n_checked, iteration, nearest, accepted = 0, 0, 0, False  # `nearest` is a position in `checked`.
        while True:
            # Steps 3 and 7: check the selected images, until one meets the criterion ρ < ρ₀ (eq. 1).
            first_new = n_checked
            for c in range(n_clusters):
                slot = cluster_starts[c]
                while slot < cluster_starts[c] + weights[c] and not accepted:
                    r = selected[slot]
                    if cosine:
                        rho = cosine_distance(probes[p], gallery[r])
                    else:
                        # Half of the time goes on waiting for memory, so prefetch what is needed next: this
                        # image's row of P, and a quarter of the next probe.
                        quarter = next_probe[n_checked % 4 * len(next_probe) // 4 :]
                        rho = chi2_prefetching(probes[p], gallery[r], P[r], quarter)
                    checked[n_checked], checked_rho[n_checked], cost[r] = r, rho, _CHECKED
                    queue_sizes[c] += 1
                    queue_sums[c] += rho
                    nearest = n_checked if rho < checked_rho[nearest] else nearest
                    accepted = rho < threshold
                    n_checked += 1
                    slot += 1
            iteration_ends[iteration] = n_checked
            # Step 5: also stop at the iteration limit, or when no image is left.
            if accepted or iteration == max_iter or n_checked == n:
                break
            iteration += 1

            if dem_candidates:
                _set_dem_cost(cost, P[checked[nearest]], checked_rho[nearest])
            else:
                # Extend the sums of eq. 12 by the images that were just checked, in any cluster. P is in
                # gallery order, so threads take equal ranges of its columns rather than clusters.
                for part in prange(n_clusters):
                    start, stop = n * np.int64(part) // n_clusters, n * (np.int64(part) + 1) // n_clusters
                    for i in range(first_new, n_checked):
                        _add_likelihood_cost(cost[start:stop], P[checked[i]][start:stop], checked_rho[i])
            # Step 4: weight the clusters.
            _update_weights(weights, queue_sizes, queue_sums, cluster_starts, dem_candidates)
            # Step 6: select each cluster's most likely images. Step 8 is the repetition of this loop.
            for cluster in prange(n_clusters):
                begin, end = cluster_starts[cluster], cluster_starts[cluster + 1]
                _select_least_cost(cost, members[begin:end], selected[begin:end], weights[cluster])

        # Step 9: under each stop rule, answer with the nearest image that was checked.
        for rule in range(len(max_iters)):
            n_allowed = iteration_ends[max_iters[rule]] if max_iters[rule] < iteration else n_checked
            best, n_distances[p, rule] = _apply_threshold(checked, checked_rho, n_allowed, thresholds[rule])
            index[p, rule], distance[p, rule] = checked[best], checked_rho[best]
    return True


# Without `parallel`, `prange` is an ordinary `range`.
search_probes = kernel(_search_probes)
search_probes_with_parallel_clusters = kernel(_search_probes, parallel=True)
