"""Two threads against one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cnr import our_codes, yale
from benchmarks.data import essex, images, synthetic
from benchmarks.page import speedup, table
from benchmarks.timing import best_time, latency, threads
from fewface import ChiSquareIndex, DMLANNClassifier, RobustCNRClassifier, chi2_distances
from fewface.search.matrix import gallery_distances

_ROUNDS = 3


def _ratio(work: Callable[[], Any]) -> float:
    times = np.empty((_ROUNDS, 2))
    for turn, extra in np.ndindex(times.shape):
        with threads(1 + extra):
            times[turn, extra] = best_time(work, budget=0.3)
    one, two = times.min(axis=0)
    return one / two


def _clusters_in_parallel() -> list[dict[str, Any]]:
    gallery, labels, probes, _ = synthetic(100_000, 1000)
    model = DMLANNClassifier(8, threshold=0, max_iter=16, parallel_clusters=True)
    with threads(2):
        model.fit(gallery[:10_000], labels[:10_000])
    rows = []
    for count in (1, 2):
        with threads(count):
            median, tail = latency(model.search, probes)
        work = f"K={model.n_clusters}, {len(model.gallery_):,} images, {count} thread{'s' * (count > 1)}"
        rows.append(
            {
                "D-ML-ANN with `parallel_clusters=True`, a probe alone": work,
                "median ms": median * 1e3,
                "p99 ms": tail * 1e3,
            }
        )
    return rows


def run() -> str:
    gallery, labels, probes, _ = essex("faces96")
    many = np.tile(probes, (10, 1))  # so that each search takes a good part of a second
    orl = images("orl", 64, each=1)
    robust = RobustCNRClassifier().fit(orl.gallery.reshape(len(orl.labels), -1), orl.labels)
    searches = {
        "D-ML-ANN, `max_iter=20`": DMLANNClassifier(max_iter=20),
        "`ChiSquareIndex()`": ChiSquareIndex(),
        "`ChiSquareIndex(64, n_candidates=8)`": ChiSquareIndex(64, n_candidates=8),
    }
    works = {
        "`chi2_distances`, faces96": partial(chi2_distances, probes, gallery),
        "`gallery_distances`, faces96": partial(gallery_distances, gallery),
        **{
            f"{name}, faces96": partial(model.fit(gallery, labels).search, many)
            for name, model in searches.items()
        },
        "CNR `fit` and `encode`, Yale B, 1,140 columns, a 16x16 patch": partial(our_codes, yale(5, 2)),
        "robust CNR, ORL": partial(robust.predict, orl.probes.reshape(len(orl.truth), -1)),
    }
    ratios = [speedup(name, 1.7, _ratio(work)) for name, work in works.items()]
    return f"{table(ratios)}\n\n{table(_clusters_in_parallel())}"
