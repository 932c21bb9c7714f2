"""Time and memory as the gallery grows to a million synthetic images."""

import tracemalloc
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import Split, synthetic
from benchmarks.page import ROOT, number, speedup, table, verdict
from benchmarks.peers import Faiss, USearch
from benchmarks.plot import scale_plot
from benchmarks.timing import latency, race
from benchmarks.tuning import Method, Point, grid, megabytes, tune, warm_up
from fewface import BruteForceClassifier, ChiSquareIndex, DMLANNClassifier
from fewface.files.atomic import write_if_changed
from fewface.search.base import SearchResult

SIZES, MILLION = (1_000, 10_000, 100_000), 1_000_000
_PROBES = 1000
_BRUTE_PROBES = 50
_RECALL = 0.99
_LARGEST_MATRIX = 10_000
_LISTED = (2, 4, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256)

EXACT = Method("ChiSquareIndex, exact", ChiSquareIndex)
APPROXIMATE = Method(
    "ChiSquareIndex, approximate",
    ChiSquareIndex,
    grid("n_components", (64, 128)),
    [grid("n_candidates", _LISTED)],
)
_EFFORTS = [
    grid("ef", (8, 12, 16, 24, 32, 48, 64, 96, 128, 256), rerank=count) for count in (4, 6, 8, 12, 16, 24)
]
FLAT = Method("faiss PCA + flat", Faiss, grid("pca", (64, 128)), [grid("rerank", _LISTED)])
GRAPH = Method("faiss PCA + HNSW", Faiss, grid("pca", (64, 128), links=16), _EFFORTS)
USEARCH = Method(
    "USearch PCA + HNSW",
    USearch,
    [own for pca in (64, 128) for own in grid("dtype", ("f32", "bf16"), pca=pca, links=16)],
    _EFFORTS,
)
PEERS = [FLAT, GRAPH, USEARCH]
DMLANN = Method(
    "D-ML-ANN",
    DMLANNClassifier,
    [{"n_clusters": 8, "threshold": 0}],
    [grid("max_iter", (8, 16, 32, 64, 128))],
)


def _measure(split: Split, methods: list[Method]) -> tuple[list[dict[str, Any]], dict[str, Point]]:
    """Give a record for each method on one gallery, and the fitted methods."""
    exact = tune(EXACT, split, lambda _: 1.0, _RECALL)

    def recall(result: SearchResult) -> float:
        return float(np.mean(result.index == exact.result.index[: len(result.index)]))

    few = split._replace(probes=split.probes[:_BRUTE_PROBES])
    brute = tune(Method("brute force", BruteForceClassifier), few, recall, _RECALL)
    if brute.quality < 1:
        raise RuntimeError("The exact index and brute force found different neighbours.")
    points = {"brute force": brute, EXACT.name: exact}
    points |= {method.name: tune(method, split, recall, _RECALL) for method in methods}
    seconds = race(
        {
            name: partial(own.model.search, split.probes[: len(own.result.index)])
            for name, own in points.items()
        }
    )
    records = []
    for name, point in points.items():
        probes = split.probes[: len(point.result.index)]
        median, tail = latency(point.model.search, probes[:10] if point is brute else probes)
        records.append(
            {
                "images": len(split.gallery),
                "method": name,
                "setting": point.describe(),
                "recall, %": f"{100 * point.quality:.1f}{'' if point.quality >= _RECALL else ' (short)'}",
                "ms a probe": seconds[name] / len(probes) * 1e3,
                "alone: median ms": median * 1e3,
                "p99 ms": "" if point is brute else tail * 1e3,
                "build, s": f"{point.build_seconds:.2f}",
                "memory, MB": round(megabytes(point.model, split.gallery), 1),
            }
        )
    return records, points


def _memory(split: Split) -> dict[str, str]:
    tracemalloc.start()
    index = ChiSquareIndex().fit(split.gallery, split.labels)
    index.search(split.probes[:100])
    peak = tracemalloc.get_traced_memory()[1] / split.gallery.nbytes
    tracemalloc.stop()
    held = megabytes(index, split.gallery) * 1e6 / split.gallery.nbytes
    work = f"{len(split.gallery):,} images: memory beyond the features"
    return verdict(work, "under 25%", f"{held:.1%}; {peak:.1%} at the peak of `fit`", peak < 0.25)


def _against_peers(
    records: list[dict[str, Any]], points: dict[str, Point], most_ms: float
) -> list[dict[str, str]]:
    record, ours = {own["method"]: own for own in records}, points[APPROXIMATE.name]
    work, own, good = f"{records[0]['images']:,} images", record[APPROXIMATE.name], ours.quality >= _RECALL
    peers = [peer.name for peer in PEERS if peer.name in points]
    best = min(peers, key=lambda name: (points[name].quality < _RECALL, record[name]["ms a probe"]))
    hnsw = min(points[peer.name].build_seconds for peer in (GRAPH, USEARCH))
    alone = own["alone: median ms"]
    return [
        speedup(
            f"{work}: against the best peer, {best}",
            1.5,
            record[best]["ms a probe"] / own["ms a probe"],
            good,
        ),
        speedup(f"{work}: the build, against the faster HNSW", 1, hnsw / ours.build_seconds),
        verdict(
            f"{work}: a probe alone, median",
            f"under {most_ms:g} ms at 99% recall",
            f"{number(alone)} ms at {ours.quality:.1%}",
            alone < most_ms and good,
        ),
    ]


def run() -> str:
    everything = synthetic(SIZES[-1], _PROBES)
    for method in (EXACT, FLAT, DMLANN):
        warm_up(method, everything)
    records: list[dict[str, Any]] = []
    for size in SIZES:
        split = everything._replace(gallery=everything.gallery[:size], labels=everything.labels[:size])
        measured, points = _measure(split, [APPROXIMATE, *PEERS, *[DMLANN] * (size <= _LARGEST_MATRIX)])
        records += measured
    targets = [_memory(everything), *_against_peers(measured, points, 1)]
    write_if_changed(
        ROOT / "reports" / "benchmarks" / "scale.png", scale_plot(records, everything.gallery[0].nbytes)
    )
    # A graph takes minutes to build here, so each method has one build, with codes of the same length.
    methods = [replace(own, builds=[own.builds[-1]]) for own in (APPROXIMATE, GRAPH, USEARCH)]
    measured, points = _measure(synthetic(MILLION, _PROBES, side=80, cell=16), methods)
    targets += _against_peers(measured, points, 0.5)
    rows = [record | {"images": f"{record['images']:,}"} for record in records + measured]
    return "\n\n".join(map(table, [targets, rows]))
