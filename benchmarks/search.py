"""Every search method and its peers on the Essex sets, each at about the accuracy of brute force."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel

from benchmarks.data import ESSEX, essex, fine_essex
from benchmarks.page import speedup, table
from benchmarks.peers import Faiss, PyNNDescent, USearch, reranked
from benchmarks.timing import latency, race, timed
from benchmarks.tuning import Method, grid, megabytes, tune, warm_up
from fewface import (
    BruteForceClassifier,
    ChiSquareIndex,
    ClusterTreeClassifier,
    DEMClassifier,
    DMLANNClassifier,
)
from fewface.search.base import SearchResult

_MARGIN = 0.005
_READING = "as many χ² as D-ML-ANN, and no search"
_COMPONENTS = (16, 24, 32, 48, 64, 96, 128)
_LISTED = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_LIMITS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256)
_EFFORTS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)
_STOPS = [grid("max_iter", _LIMITS, false_accept_rate=rate) for rate in (0.001, 0.01, 0.05)]

BRUTE = Method("brute force", BruteForceClassifier)
EXACT = Method("`ChiSquareIndex()`, exact", ChiSquareIndex)
APPROXIMATE = Method(
    "`ChiSquareIndex`, approximate",
    ChiSquareIndex,
    grid("n_components", _COMPONENTS),
    [grid("n_candidates", _LISTED)],
)
DMLANN = Method("D-ML-ANN", DMLANNClassifier, grid("n_clusters", (1, 2, 3)), _STOPS)
HNSW = Method(
    "faiss HNSW",
    Faiss,
    grid("links", (8, 16, 32)),
    [grid("ef", _EFFORTS, rerank=count) for count in (1, 2, 4)],
)
OURS = [
    BRUTE,
    EXACT,
    APPROXIMATE,
    DMLANN,
    Method("DEM", DEMClassifier, grid("n_candidates", (4,)), _STOPS[1:2]),
    Method("cluster tree", ClusterTreeClassifier, grid("leaf_size", (32, 256))),
]
PEERS = [
    Method("faiss flat", Faiss, ladders=[grid("rerank", _LISTED)]),
    HNSW,
    Method("faiss PCA + flat", Faiss, grid("pca", _COMPONENTS), [grid("rerank", _LISTED)]),
    Method(
        "USearch PCA + HNSW",
        USearch,
        grid("pca", (24, 48, 96), links=16),
        [grid("ef", _EFFORTS, rerank=count) for count in (1, 4, 8)],
    ),
    Method(
        "pynndescent",
        PyNNDescent,
        grid("n_neighbors", (15, 30)),
        [grid("epsilon", (0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3), k=k) for k in (1, 4, 10)],
    ),
]


def _measure(name: str) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    split = essex(name)
    n = len(split.probes)

    def accuracy(result: SearchResult) -> float:
        return float(np.mean(split.labels[result.index] == split.truth))

    brute = tune(BRUTE, split, accuracy, goal=0)
    goal = brute.quality - _MARGIN
    points = {method.name: tune(method, split, accuracy, goal) for method in OURS + PEERS}
    n_read = round(points[DMLANN.name].result.n_distances.mean())
    listed = np.random.default_rng(0).integers(len(split.gallery), size=(n, n_read))
    works = {key: partial(point.model.search, split.probes) for key, point in points.items()}
    seconds = race(works | {_READING: partial(reranked, split.probes, split.gallery, listed)})
    rows = []
    for key, point in points.items():
        median, tail = latency(point.model.search, split.probes, budget=0.3)
        count = float(point.result.n_distances.mean())
        rows.append(
            {
                name: key,
                "setting": point.describe(),
                "accuracy, %": f"{100 * point.quality:.2f}{'' if point.quality >= goal else ' (short)'}",
                "χ² a probe": "not counted" if np.isnan(count) else count,
                "µs a probe": seconds[key] / n * 1e6,
                "alone: median µs": median * 1e6,
                "p99 µs": tail * 1e6,
                "build, s": f"{point.build_seconds:.2f}",
                "memory, MB": f"{megabytes(point.model, split.gallery):.1f}",
            }
        )
    rows.append({name: _READING, "χ² a probe": n_read, "µs a probe": seconds[_READING] / n * 1e6})
    slow = timed(partial(additive_chi2_kernel, split.probes[:64], split.gallery))[0] / 64
    rows.append({name: "scikit-learn kernel", "setting": "timed on 64 probes", "µs a probe": slow * 1e6})

    def fastest(methods: list[Method]) -> str:
        return min((m.name for m in methods if points[m.name].quality >= goal), key=seconds.__getitem__)

    def judge(ours: str, theirs: str, target: float, role: str = "") -> dict[str, str]:
        good = points[ours].quality >= goal
        if ours == EXACT.name:
            good = np.array_equal(points[ours].result.index, brute.result.index)
        return speedup(
            f"{name}: {ours} against {role}{theirs}", target, seconds[theirs] / seconds[ours], good
        )

    if name == "faces94":
        targets = [judge(DMLANN.name, HNSW.name, 4), judge(DMLANN.name, fastest(PEERS), 2, "the best peer, ")]
    else:
        targets = [judge(fastest(OURS), fastest(PEERS), 1.5, "the best peer, ")]
    return rows, [*targets, judge(EXACT.name, BRUTE.name, 10), _on_fine_hog(name)]


def _on_fine_hog(name: str) -> dict[str, str]:
    gallery, labels, probes, _ = fine_essex(name)
    brute, exact = (partial(own.make().fit(gallery, labels).search, probes[:500]) for own in (BRUTE, EXACT))
    slow, fast = race({0: brute, 1: exact}).values()
    same = np.array_equal(brute().index, exact().index)
    return speedup(f"{name}, fine HOG: {EXACT.name} against {BRUTE.name}", 5, slow / fast, same)


def run() -> str:
    for method in OURS + PEERS:
        warm_up(method, essex(ESSEX[0]))
    details, targets = zip(*map(_measure, ESSEX), strict=True)
    return "\n\n".join(map(table, [[row for rows in targets for row in rows], *details]))
