"""The compiled loop of D-ML-ANN and DEM: check a few gallery images, then choose the next from the matrix."""

from typing import NamedTuple

import numpy as np
from numba import prange

from fewface.kernels.jit import inner, kernel
from fewface.kernels.simd import LANES, least, load, minimum, splat
from fewface.search.kernels import chi2_fetching, cosine_distance, is_histogram

_FLOOR = np.float32(1e-20)  # added to a stored distance before dividing by it, as duplicates make it zero
_CHECKED = np.float32(np.nan)  # the cost of a checked image: it survives sums, and fails every comparison


class Route(NamedTuple):
    """What guides a walk through the gallery."""

    matrix: np.ndarray  # distances between gallery images
    members: np.ndarray  # gallery rows, cluster by cluster, rising within each
    edges: np.ndarray  # cluster c is members[edges[c]:edges[c + 1]]
    seeds: np.ndarray  # the first image to check in each cluster
    prior_cost: np.ndarray  # each image's cost before any is checked
    dem_width: int  # images that DEM checks in an iteration, or 0 to choose by likelihood


class SearchBuffers(NamedTuple):
    """One thread's working memory, reused from probe to probe."""

    cost: np.ndarray
    picks: np.ndarray  # each cluster's next images, laid out as `Route.members`
    checked: np.ndarray  # the trace: images in the order checked,
    measured: np.ndarray  # their distances to the probe,
    ends: np.ndarray  # and its length after each iteration
    quota: np.ndarray  # by cluster: images to check next,
    queued: np.ndarray  # images checked,
    summed: np.ndarray  # and the sum of their distances

    @classmethod
    def for_route(cls, route: Route) -> "SearchBuffers":
        n, k = len(route.members), len(route.seeds)
        return cls(
            np.empty(n, np.float32),
            np.empty(n, np.int64),
            np.empty(n, np.int64),
            np.empty(n, np.float32),
            np.empty(n, np.int64),
            np.empty(k, np.int64),
            np.empty(k, np.int64),
            np.empty(k, np.float64),
        )


@inner
def _add_likelihood(cost: np.ndarray, stored: np.ndarray, measured: float) -> None:
    """Add (ρ(X, r) − P[μ, r])² / P[μ, r] for one checked image r to the cost of every μ."""
    for j in range(len(cost)):
        gap = measured - stored[j]
        cost[j] += gap * gap / (stored[j] + _FLOOR)


@inner
def _set_gaps(cost: np.ndarray, stored: np.ndarray, measured: float) -> None:
    """Make |ρ(X, r) − P[μ, r]| the cost of every unchecked μ."""
    for j in range(len(cost)):
        cost[j] = abs(measured - stored[j]) if cost[j] == cost[j] else _CHECKED


@inner
def _cheapest(cost: np.ndarray) -> int:
    """The first unchecked image of least cost in the whole gallery."""
    whole = len(cost) - len(cost) % (2 * LANES)
    low = high = splat(np.inf)
    for j in range(0, whole, 2 * LANES):
        low, high = minimum(load(cost, j), low), minimum(load(cost, j + LANES), high)
    lowest = least(minimum(low, high))
    for j in range(whole, len(cost)):
        lowest = cost[j] if cost[j] < lowest else lowest
    j = 0
    while j < whole and least(minimum(load(cost, j), minimum(load(cost, j + LANES), splat(np.inf)))) > lowest:
        j += 2 * LANES
    while cost[j] != lowest:
        j += 1
    return j


@inner
def _pick(cost: np.ndarray, members: np.ndarray, picks: np.ndarray, quota: int) -> None:
    """Put the `quota` cheapest unchecked members in `picks`, cheapest first."""
    if quota == 1 and len(members) == len(cost):
        picks[0] = _cheapest(cost)
    elif quota > 0:
        size, bar = 0, np.float32(np.inf)
        for m in range(len(members)):
            price = cost[np.uint64(members[m])]
            if price <= bar and (size < quota or price < bar):
                size += size < quota
                slot = size - 1
                while slot > 0 and cost[picks[slot - 1]] > price:
                    picks[slot] = picks[slot - 1]
                    slot -= 1
                picks[slot] = members[m]
                if size == quota:
                    bar = cost[picks[size - 1]]


@inner
def _set_quotas(
    quota: np.ndarray, queued: np.ndarray, summed: np.ndarray, edges: np.ndarray, dem_width: int
) -> None:
    """Give each cluster its weight, ⌈largest mean distance / its own⌉, or as many images as it has left."""
    largest = 0.0
    for c in range(len(quota)):
        largest = summed[c] / queued[c] if summed[c] / queued[c] > largest else largest
    for c in range(len(quota)):
        own, left = summed[c] / queued[c], edges[c + 1] - edges[c] - queued[c]
        weight = dem_width if dem_width else 1.0 if own == largest else np.ceil(largest / own)
        quota[c] = np.int64(weight) if weight < left else left


@inner
def _replay(checked: np.ndarray, measured: np.ndarray, length: int, threshold: float) -> tuple[int, int]:
    """Where a walk that stops under `threshold` finds its answer in a trace, and how far it goes."""
    best = 0
    for t in range(length):
        if measured[t] < measured[best] or (measured[t] == measured[best] and checked[t] < checked[best]):
            best = t
        if measured[t] < threshold:
            return best, t + 1
    return best, length


def _walk(
    probes: np.ndarray,
    gallery: np.ndarray,
    cosine: bool,
    route: Route,
    scratch: SearchBuffers,
    thresholds: np.ndarray,
    limits: np.ndarray,
    index: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Walk once for each probe, as far as any stop rule goes, and answer every rule from that trace.

    The answers have a row for each probe and a column for each rule. Returns whether all probes were valid.
    """
    matrix, members, edges, seeds, prior_cost, dem_width = route
    cost, picks, checked, measured, ends, quota, queued, summed = scratch
    n, n_clusters = len(members), len(seeds)
    threshold, limit = np.inf, 0
    for rule in range(len(limits)):
        threshold = thresholds[rule] if thresholds[rule] < threshold else threshold
        limit = limits[rule] if limits[rule] > limit else limit

    for p in range(len(probes)):
        if not (cosine or is_histogram(probes[p])):
            return False
        upcoming = probes[(p + 1) % len(probes)]
        for j in range(n):
            cost[j] = prior_cost[j]
        for c in range(n_clusters):
            picks[edges[c]], quota[c], queued[c], summed[c] = seeds[c], 1, 0, 0.0
        length, iteration, nearest, accepted = 0, 0, 0, False
        while True:
            fresh = length
            for c in range(n_clusters):
                slot = edges[c]
                while slot < edges[c] + quota[c] and not accepted:
                    image = picks[slot]
                    if cosine:
                        rho = cosine_distance(probes[p], gallery[image])
                    else:
                        # Waiting for memory is half the time, so fetch what follows: this image's row of
                        # the matrix, and the next probe a quarter at a time.
                        quarter = upcoming[length % 4 * len(upcoming) // 4 :]
                        rho = chi2_fetching(probes[p], gallery[image], matrix[image], quarter)
                    checked[length], measured[length], cost[image] = image, rho, _CHECKED
                    queued[c] += 1
                    summed[c] += rho
                    nearest = length if rho < measured[nearest] else nearest
                    accepted = rho < threshold
                    length += 1
                    slot += 1
            ends[iteration] = length
            if accepted or iteration == limit or length == n:
                break
            iteration += 1

            if dem_width:
                _set_gaps(cost, matrix[checked[nearest]], measured[nearest])
            else:
                # The matrix is in gallery order, so threads share out its columns and not the clusters.
                for part in prange(n_clusters):
                    first, last = n * np.int64(part) // n_clusters, n * (np.int64(part) + 1) // n_clusters
                    for t in range(fresh, length):
                        _add_likelihood(cost[first:last], matrix[checked[t]][first:last], measured[t])
            _set_quotas(quota, queued, summed, edges, dem_width)
            for cluster in prange(n_clusters):
                begin, end = edges[cluster], edges[cluster + 1]
                _pick(cost, members[begin:end], picks[begin:end], quota[cluster])

        for rule in range(len(limits)):
            reach = ends[limits[rule]] if limits[rule] < iteration else length
            best, counts[p, rule] = _replay(checked, measured, reach, thresholds[rule])
            index[p, rule], found[p, rule] = checked[best], measured[best]
    return True


walk = kernel(_walk)
walk_clusters_in_parallel = kernel(_walk, parallel=True)
