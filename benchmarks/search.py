"""fewface's search methods against other libraries' on the Essex datasets, at brute force's accuracy."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel

from benchmarks.data import ESSEX, GallerySplit, essex_fine_hog_split, essex_hog_split
from benchmarks.page import format_number, markdown_table
from benchmarks.peers import Faiss, PyNNDescent, USearch, rerank
from benchmarks.recall import RECALL_LADDER, require_same_neighbours
from benchmarks.timing import best_times, single_probe_latency, time_call
from benchmarks.tuning import OperatingPoint, SearchMethod, extra_megabytes, settings_grid, tune, warm_up
from fewface import (
    BruteForceClassifier,
    ChiSquareIndex,
    ClusterTreeClassifier,
    DEMClassifier,
    DMLANNClassifier,
)
from fewface.search.base import SearchResult

_ACCURACY_MARGIN = 0.005  # A setting is good enough if its accuracy is at most this far below brute force's.
# The table's name for a bound on D-ML-ANN's speed: its number of distances, to rows that are known ahead.
_DISTANCES_ONLY = "as many χ² as D-ML-ANN, and no search"

# The values that are tried, from the cheapest to the most accurate.
_COMPONENT_COUNTS = (16, 24, 32, 48, 64, 96, 128)
_CANDIDATE_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_ITERATION_LIMITS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256)
_EF_VALUES = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)
_STOPPING_LADDERS = [
    settings_grid("max_iter", _ITERATION_LIMITS, false_accept_rate=rate) for rate in (0.001, 0.01, 0.05)
]

BRUTE = SearchMethod("brute force", BruteForceClassifier)
EXACT = SearchMethod("`ChiSquareIndex()`, exact", ChiSquareIndex)
APPROXIMATE = SearchMethod(
    "`ChiSquareIndex`, approximate",
    ChiSquareIndex,
    settings_grid("n_components", _COMPONENT_COUNTS),
    [settings_grid("n_candidates", _CANDIDATE_COUNTS), RECALL_LADDER],
)
DMLANN = SearchMethod("D-ML-ANN", DMLANNClassifier, settings_grid("n_clusters", (1, 2, 3)), _STOPPING_LADDERS)
HNSW = SearchMethod(
    "faiss HNSW",
    Faiss,
    settings_grid("factory", ("HNSW8", "HNSW16", "HNSW32")),
    [settings_grid("ef", _EF_VALUES, rerank=count) for count in (1, 2, 4)],
)
FEWFACE_METHODS = [
    BRUTE,
    EXACT,
    APPROXIMATE,
    DMLANN,
    SearchMethod("DEM", DEMClassifier, settings_grid("n_candidates", (4,)), _STOPPING_LADDERS[1:2]),
    SearchMethod("cluster tree", ClusterTreeClassifier, settings_grid("leaf_size", (32, 256))),
]
PEERS = [
    SearchMethod("faiss flat", Faiss, ladders=[settings_grid("rerank", _CANDIDATE_COUNTS)]),
    HNSW,
    SearchMethod(
        "faiss PCA + flat",
        Faiss,
        settings_grid("pca", _COMPONENT_COUNTS),
        [settings_grid("rerank", _CANDIDATE_COUNTS)],
    ),
    SearchMethod(
        "faiss PCA + fast scan",
        Faiss,
        [{"pca": pca, "factory": f"PQ{pca // width}x4fs"} for pca in _COMPONENT_COUNTS for width in (1, 2)],
        [settings_grid("rerank", _CANDIDATE_COUNTS)],
    ),
    SearchMethod(
        "USearch PCA + HNSW",
        USearch,
        settings_grid("pca", (24, 48, 96), links=16),
        [settings_grid("ef", _EF_VALUES, rerank=count) for count in (1, 4, 8)],
    ),
    SearchMethod(
        "pynndescent",
        PyNNDescent,
        settings_grid("n_neighbors", (15, 30)),
        [settings_grid("epsilon", (0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3), k=k) for k in (1, 4, 10)],
    ),
]


def _measure(dataset: str) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """Tune and time every method on one dataset. Return the rows of its table, and those of its ratios."""
    split = essex_hog_split(dataset)
    n_probes = len(split.probes)

    def accuracy(result: SearchResult) -> float:
        return float(np.mean(split.labels[result.index] == split.truth))

    goal = tune(BRUTE, split, accuracy, goal=0).quality - _ACCURACY_MARGIN
    points = {method.name: tune(method, split, accuracy, goal) for method in FEWFACE_METHODS + PEERS}
    n_distances = round(points[DMLANN.name].result.n_distances.mean())
    random_rows = np.random.default_rng(0).integers(len(split.gallery), size=(n_probes, n_distances))
    calls = {name: partial(point.model.search, split.probes) for name, point in points.items()}
    calls[_DISTANCES_ONLY] = partial(rerank, split.probes, split.gallery, random_rows)
    seconds = best_times(calls)

    rows = [{dataset: name} | _cells(point, split, goal, seconds[name]) for name, point in points.items()]
    bound = seconds[_DISTANCES_ONLY] / n_probes
    rows.append({dataset: _DISTANCES_ONLY, "χ² per probe": n_distances, "µs per probe": bound * 1e6})
    writable = split.gallery.copy()  # scikit-learn's kernel refuses a read-only array.
    sklearn = time_call(partial(additive_chi2_kernel, split.probes[:64], writable))[0] / 64
    rows.append(
        {dataset: "scikit-learn kernel", "setting": "timed on 64 probes", "µs per probe": sklearn * 1e6}
    )
    return rows, [*_ratios(dataset, points, seconds, goal), _fine_hog_ratio(dataset)]


def _cells(point: OperatingPoint, split: GallerySplit, goal: float, seconds: float) -> dict[str, Any]:
    """Return a method's cells of the table. `seconds` is its time for all probes in one call."""
    median, tail = single_probe_latency(point.model.search, split.probes, budget=0.3)
    n_distances = float(point.result.n_distances.mean())
    remark = "" if point.quality >= goal else " (short)"
    return {
        "setting": point.describe(),
        "accuracy, %": f"{100 * point.quality:.2f}{remark}",
        "χ² per probe": "not counted" if np.isnan(n_distances) else n_distances,
        "µs per probe": seconds / len(split.probes) * 1e6,
        "alone: median µs": median * 1e6,
        "p99 µs": tail * 1e6,
        "build, s": f"{point.build_seconds:.2f}",
        "memory, MB": f"{extra_megabytes(point.model, split.gallery):.1f}",
    }


def _ratio_row(work: str, ratio: float) -> dict[str, str]:
    return {"work": work, "times as fast": format_number(ratio)}


def _ratios(
    dataset: str, points: dict[str, OperatingPoint], seconds: dict[str, float], goal: float
) -> list[dict[str, str]]:
    """Return the rows of a dataset's speed-ups. `goal` is the accuracy that a peer must reach."""
    require_same_neighbours(points[EXACT.name].result.index, points[BRUTE.name].result.index)
    best_peer = min(
        (peer.name for peer in PEERS if points[peer.name].quality >= goal), key=seconds.__getitem__
    )
    pairs = (
        (APPROXIMATE.name, best_peer),
        (DMLANN.name, best_peer),
        (DMLANN.name, HNSW.name),
        (EXACT.name, BRUTE.name),
    )
    return [
        _ratio_row(f"{dataset}: {ours} against {other}", seconds[other] / seconds[ours])
        for ours, other in pairs
    ]


def _fine_hog_ratio(dataset: str) -> dict[str, str]:
    """Return the row of the exact index against brute force, on the HOG of the D-ML-ANN reproduction."""
    gallery, labels, probes, _ = essex_fine_hog_split(dataset)
    brute = partial(BRUTE.make().fit(gallery, labels).search, probes[:500])
    exact = partial(EXACT.make().fit(gallery, labels).search, probes[:500])
    seconds = best_times({"brute": brute, "exact": exact})
    require_same_neighbours(exact().index, brute().index)
    work = f"{dataset}, fine HOG: {EXACT.name} against {BRUTE.name}"
    return _ratio_row(work, seconds["brute"] / seconds["exact"])


def run() -> str:
    """Return the Markdown tables of the speed-ups and of each dataset."""
    for method in FEWFACE_METHODS + PEERS:
        warm_up(method, essex_hog_split(ESSEX[0]))
    ratios, details = [], []
    for dataset in ESSEX:
        rows, ratio_rows = _measure(dataset)
        details.append(rows)
        ratios += ratio_rows
    return "\n\n".join(map(markdown_table, [ratios, *details]))
