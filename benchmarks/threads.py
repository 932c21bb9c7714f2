"""The speed-up that two threads give over one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cnr import fewface_codes, yale_patch_split
from benchmarks.data import essex_hog_split, image_split, synthetic_split
from benchmarks.page import markdown_table, speedup_row
from benchmarks.timing import best_time, limit_threads, single_probe_latency
from fewface import ChiSquareIndex, DMLANNClassifier, RobustCNRClassifier, chi2_distances
from fewface.search.matrix import gallery_distances

_ROUNDS = 3


def _speedup(work: Callable[[], Any]) -> float:
    """Return the best time on one thread over that on two. They take turns, so that noise affects both."""
    times: dict[int, list[float]] = {1: [], 2: []}
    for _ in range(_ROUNDS):
        for count in times:
            with limit_threads(count):
                times[count].append(best_time(work, budget=0.3))
    return min(times[1]) / min(times[2])


def _clusters_in_parallel() -> list[dict[str, Any]]:
    """Return the rows of D-ML-ANN's time for a single probe, whose clusters share one or two threads."""
    gallery, labels, probes, _ = synthetic_split(10_000, 1000)
    model = DMLANNClassifier(8, threshold=0, max_iter=16, parallel_clusters=True)
    with limit_threads(2):
        model.fit(gallery, labels)
    rows = []
    for count, threads in ((1, "1 thread"), (2, "2 threads")):
        with limit_threads(count):
            median, tail = single_probe_latency(model.search, probes)
        work = f"K={model.n_clusters}, {len(model.gallery_):,} images, {threads}"
        rows.append(
            {
                "D-ML-ANN with `parallel_clusters=True`, a probe alone": work,
                "median ms": median * 1e3,
                "p99 ms": tail * 1e3,
            }
        )
    return rows


def run() -> str:
    """Return the Markdown tables of the speed-ups, and of D-ML-ANN with parallel clusters."""
    gallery, labels, probes, _ = essex_hog_split("faces96")
    repeated_probes = np.tile(probes, (10, 1))  # Each search should take a good part of a second.
    orl = image_split("orl", 64, photos_per_person=1)
    robust = RobustCNRClassifier().fit(orl.gallery.reshape(len(orl.labels), -1), orl.labels)
    searches = {
        "D-ML-ANN, `max_iter=20`": DMLANNClassifier(max_iter=20),
        "`ChiSquareIndex()`": ChiSquareIndex(),
        "`ChiSquareIndex(64, n_candidates=8)`": ChiSquareIndex(64, n_candidates=8),
    }
    calls = {
        "`chi2_distances`, faces96": partial(chi2_distances, probes, gallery),
        "`gallery_distances`, faces96": partial(gallery_distances, gallery),
        **{
            f"{name}, faces96": partial(model.fit(gallery, labels).search, repeated_probes)
            for name, model in searches.items()
        },
        "CNR `fit` and `encode`, Yale B, 1,140 columns, a 16x16 patch": partial(
            fewface_codes, yale_patch_split(5, 2)
        ),
        "robust CNR, ORL": partial(robust.predict, orl.probes.reshape(len(orl.truth), -1)),
    }
    ratios = [speedup_row(name, _speedup(work)) for name, work in calls.items()]
    return f"{markdown_table(ratios)}\n\n{markdown_table(_clusters_in_parallel())}"
