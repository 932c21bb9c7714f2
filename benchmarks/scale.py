"""The time and memory of the search methods as the gallery grows to a million synthetic images."""

import io
import tracemalloc
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.data import GallerySplit, synthetic_split
from benchmarks.page import ROOT, format_number, markdown_table, speedup_row, target_row
from benchmarks.peers import Faiss, USearch
from benchmarks.timing import best_times, single_probe_latency
from benchmarks.tuning import OperatingPoint, SearchMethod, extra_megabytes, settings_grid, tune, warm_up
from fewface import BruteForceClassifier, ChiSquareIndex, DMLANNClassifier
from fewface.files.atomic import write_if_changed
from fewface.search.base import SearchResult

SIZES = (1_000, 10_000, 100_000)
MILLION = 1_000_000  # This gallery has shorter features than those of SIZES.
_N_PROBES = 1000
_N_BRUTE_FORCE_PROBES = 50  # Brute force is too slow to be timed on all probes.
_TARGET_RECALL = 0.99
_MAX_DMLANN_SIZE = 10_000  # D-ML-ANN's distance matrix would take 40 GB for 100,000 images.
_CANDIDATE_COUNTS = (2, 4, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256)

# The columns of the table that are plotted, and the titles of their panels.
_PANELS = {
    "ms a probe": "In a batch, ms a probe",
    "alone: median ms": "One probe alone, median ms",
    "memory, MB": "Memory beyond the features, MB",
}

EXACT = SearchMethod("ChiSquareIndex, exact", ChiSquareIndex)
APPROXIMATE = SearchMethod(
    "ChiSquareIndex, approximate",
    ChiSquareIndex,
    settings_grid("n_components", (64, 128)),
    [settings_grid("n_candidates", _CANDIDATE_COUNTS)],
)
_HNSW_LADDERS = [
    settings_grid("ef", (8, 12, 16, 24, 32, 48, 64, 96, 128, 256), rerank=count)
    for count in (4, 6, 8, 12, 16, 24)
]
FLAT = SearchMethod(
    "faiss PCA + flat", Faiss, settings_grid("pca", (64, 128)), [settings_grid("rerank", _CANDIDATE_COUNTS)]
)
GRAPH = SearchMethod("faiss PCA + HNSW", Faiss, settings_grid("pca", (64, 128), links=16), _HNSW_LADDERS)
USEARCH = SearchMethod(
    "USearch PCA + HNSW",
    USearch,
    [build for pca in (64, 128) for build in settings_grid("dtype", ("f32", "bf16"), pca=pca, links=16)],
    _HNSW_LADDERS,
)
PEERS = [FLAT, GRAPH, USEARCH]
DMLANN = SearchMethod(
    "D-ML-ANN",
    DMLANNClassifier,
    [{"n_clusters": 8, "threshold": 0}],
    [settings_grid("max_iter", (8, 16, 32, 64, 128))],
)


def _measure(
    split: GallerySplit, methods: list[SearchMethod]
) -> tuple[list[dict[str, Any]], dict[str, OperatingPoint]]:
    """Return a table row and an operating point for each method on one gallery.

    The exact index and brute force are always included.
    """
    exact = tune(EXACT, split, lambda _: 1.0, _TARGET_RECALL)

    def recall(result: SearchResult) -> float:
        return float(np.mean(result.index == exact.result.index[: len(result.index)]))

    brute_split = split._replace(probes=split.probes[:_N_BRUTE_FORCE_PROBES])
    brute = tune(SearchMethod("brute force", BruteForceClassifier), brute_split, recall, _TARGET_RECALL)
    if brute.quality < 1:
        raise RuntimeError("The exact index and brute force found different neighbours.")
    points = {"brute force": brute, EXACT.name: exact}
    points |= {method.name: tune(method, split, recall, _TARGET_RECALL) for method in methods}
    seconds = best_times(
        {
            name: partial(point.model.search, split.probes[: len(point.result.index)])
            for name, point in points.items()
        }
    )
    records = []
    for name, point in points.items():
        probes = split.probes[: len(point.result.index)]
        median, tail = single_probe_latency(point.model.search, probes[:10] if point is brute else probes)
        remark = "" if point.quality >= _TARGET_RECALL else " (short)"
        records.append(
            {
                "images": len(split.gallery),
                "method": name,
                "setting": point.describe(),
                "recall, %": f"{100 * point.quality:.1f}{remark}",
                "ms a probe": seconds[name] / len(probes) * 1e3,
                "alone: median ms": median * 1e3,
                "p99 ms": "" if point is brute else tail * 1e3,
                "build, s": f"{point.build_seconds:.2f}",
                "memory, MB": round(extra_megabytes(point.model, split.gallery), 1),
            }
        )
    return records, points


def _memory_target(split: GallerySplit) -> dict[str, str]:
    """Return the row for the target on the exact index's memory, as a share of the features' size."""
    tracemalloc.start()
    index = ChiSquareIndex().fit(split.gallery, split.labels)
    index.search(split.probes[:100])
    peak = tracemalloc.get_traced_memory()[1] / split.gallery.nbytes
    tracemalloc.stop()
    held = extra_megabytes(index, split.gallery) * 1e6 / split.gallery.nbytes
    work = f"{len(split.gallery):,} images: memory beyond the features"
    return target_row(work, "under 25%", f"{held:.1%}; {peak:.1%} at the peak of `fit`", peak < 0.25)


def _peer_targets(
    records: list[dict[str, Any]], points: dict[str, OperatingPoint], max_ms: float
) -> list[dict[str, str]]:
    """Return the rows that compare the approximate index with the other libraries, and with `max_ms`."""
    by_method = {record["method"]: record for record in records}
    approximate = points[APPROXIMATE.name]
    reaches_recall = approximate.quality >= _TARGET_RECALL
    peers = [peer.name for peer in PEERS if peer.name in points]
    best = min(peers, key=lambda name: (points[name].quality < _TARGET_RECALL, by_method[name]["ms a probe"]))
    hnsw_seconds = min(points[peer.name].build_seconds for peer in (GRAPH, USEARCH))
    single_ms = by_method[APPROXIMATE.name]["alone: median ms"]
    work = f"{records[0]['images']:,} images"
    return [
        speedup_row(
            f"{work}: against the best peer, {best}",
            1.5,
            by_method[best]["ms a probe"] / by_method[APPROXIMATE.name]["ms a probe"],
            reaches_recall,
        ),
        speedup_row(
            f"{work}: the build, against the faster HNSW", 1, hnsw_seconds / approximate.build_seconds
        ),
        target_row(
            f"{work}: a probe alone, median",
            f"under {max_ms:g} ms at 99% recall",
            f"{format_number(single_ms)} ms at {approximate.quality:.1%}",
            single_ms < max_ms and reaches_recall,
        ),
    ]


def _plot(records: list[dict[str, Any]], row_bytes: int) -> bytes:
    """Return a PNG of time and memory against the gallery's size. `row_bytes` is a feature vector's size."""
    rows = pd.DataFrame(records)
    rows.loc[rows["method"] == "brute force", "memory, MB"] = None  # It holds only the labels.
    below_target = rows[rows["recall, %"].str.contains("short")]
    figure = Figure(figsize=(11.5, 3.7), layout="constrained")
    figure.suptitle("χ² search at 99% recall on one thread, in synthetic galleries (distorted Essex faces)")
    for ax, (column, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for marker, (name, method_rows) in zip("os^vDPX", rows.groupby("method", sort=False), strict=True):
            ax.plot(method_rows["images"], method_rows[column], marker=marker, label=name)
        if len(below_target):
            ax.plot(
                below_target["images"], below_target[column], "kx", markersize=11, label="under 99% recall"
            )
        ax.set(title=title, xlabel="gallery images", xscale="log", yscale="log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.grid(color="0.92")
    sizes = rows["images"].unique()
    ax.plot(sizes, sizes * row_bytes / 1e6, "k:", label="the features themselves")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


def run() -> str:
    """Write reports/benchmarks/scale.png, and return the Markdown tables of the targets and of each size."""
    largest = synthetic_split(SIZES[-1], _N_PROBES)
    for method in (EXACT, FLAT, DMLANN):
        warm_up(method, largest)
    records: list[dict[str, Any]] = []
    for size in SIZES:
        split = largest._replace(gallery=largest.gallery[:size], labels=largest.labels[:size])
        methods = [APPROXIMATE, *PEERS]
        if size <= _MAX_DMLANN_SIZE:
            methods.append(DMLANN)
        new_records, points = _measure(split, methods)
        records += new_records
    targets = [_memory_target(largest), *_peer_targets(new_records, points, 1)]
    write_if_changed(ROOT / "reports" / "benchmarks" / "scale.png", _plot(records, largest.gallery[0].nbytes))
    # A graph takes minutes to build here, so each method has one build, with codes of the same length.
    methods = [replace(method, builds=[method.builds[-1]]) for method in (APPROXIMATE, GRAPH, USEARCH)]
    new_records, points = _measure(synthetic_split(MILLION, _N_PROBES, side=80, cell=16), methods)
    targets += _peer_targets(new_records, points, 0.5)
    rows = [record | {"images": f"{record['images']:,}"} for record in records + new_records]
    return "\n\n".join(map(markdown_table, [targets, rows]))
