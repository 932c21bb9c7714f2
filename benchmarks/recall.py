"""Comparing search methods on one gallery, each at its fastest setting that has 99% recall."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import GallerySplit
from benchmarks.page import format_number
from benchmarks.timing import best_times, single_probe_latency
from benchmarks.tuning import SearchMethod, extra_megabytes, fit_builds, settings_grid, tune
from fewface import BruteForceClassifier, ChiSquareIndex
from fewface.search.base import SearchResult
from fewface.search.metrics import distances_between, prepare_rows

RECALL = 0.99
_N_BRUTE_FORCE_PROBES = 50  # Brute force is too slow to get all probes.

BRUTE_FORCE = SearchMethod("brute force", BruteForceClassifier, max_probes=_N_BRUTE_FORCE_PROBES)
EXACT = SearchMethod("`ChiSquareIndex`, exact", ChiSquareIndex)
SELF_TUNED = SearchMethod("`ChiSquareIndex`, self-tuned", ChiSquareIndex, ladders=[[{"recall": RECALL}]])
"""The index as a user would ask for it. Unlike the other methods, it is not tuned on the probes."""

TUNED_NAME = "`ChiSquareIndex`, tuned on the probes"
RECALL_LADDER = settings_grid("recall", (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.96, 0.97, 0.98, 0.99))


def require_same_neighbours(exact: np.ndarray, brute_force: np.ndarray) -> None:
    """Raise an error unless the exact index found the neighbours of brute force."""
    if not np.array_equal(exact, brute_force):
        raise RuntimeError("The exact index and brute force found different neighbours.")


def _nearest_neighbours(index: ChiSquareIndex, probes: np.ndarray) -> np.ndarray:
    """Return the answers of an exact index, after checking some of them by brute force."""
    nearest, checked = index.search(probes).index, prepare_rows(probes[:_N_BRUTE_FORCE_PROBES], index.metric)
    distances = distances_between(checked, index.gallery_, index.metric)
    require_same_neighbours(nearest[: len(checked)], distances.argmin(axis=1))
    return nearest


def _recall(nearest: np.ndarray, result: SearchResult) -> float:
    return float(np.mean(result.index == nearest[: len(result.index)]))


def measure(methods: Sequence[SearchMethod], splits: Sequence[GallerySplit]) -> list[list[dict[str, Any]]]:
    """Return a table for each split, with a row for each method. The splits differ only in their probes.

    The first method must be the exact baseline, and the second the exact index. Methods with the same builds
    share them.
    """
    fitted: dict[Any, Any] = {}
    builds = {}
    # The baseline's copy of the gallery is made after the other fits have peaked in memory.
    for method in [*methods[1:], methods[0]]:
        key = method.make, repr(method.builds)
        builds[method.name] = fitted[key] = fitted.get(key) or fit_builds(method, splits[0])
    tables = []
    for split in splits:
        recall = partial(_recall, _nearest_neighbours(builds[EXACT.name][0].model, split.probes))
        points = {method.name: tune(method, split, recall, RECALL, builds[method.name]) for method in methods}
        seconds = best_times(
            {
                name: partial(p.model.search, split.probes[: len(p.result.index)])
                for name, p in points.items()
            },
            rounds=2,
        )
        tables.append(
            [
                {
                    "method": name,
                    "setting": point.describe(),
                    "recall, %": f"{100 * point.quality:.1f}{'' if point.quality >= RECALL else ' (short)'}",
                    "µs per probe": seconds[name] / len(point.result.index) * 1e6,
                    "alone: median µs": single_probe_latency(point.model.search, split.probes, 0.5)[0] * 1e6,
                    "build, s": f"{point.build_seconds:.2f}",
                    "memory, MB": extra_megabytes(point.model, split.gallery),
                }
                for name, point in points.items()
            ]
        )
    return tables


def ratio_row(table: Sequence[dict[str, Any]]) -> dict[str, str]:
    """Return how many times as fast the index is in one table of `measure`, as "in a batch / alone".

    The exact index is compared with the exact baseline, and the others with the fastest peer that has the
    recall.
    """
    rows = {row["method"]: row for row in table}
    ours = EXACT.name, SELF_TUNED.name, TUNED_NAME
    peers = [row for row in table if row["method"] not in ours and "short" not in row["recall, %"]]

    def speedup(name: str, others: Sequence[dict[str, Any]]) -> str:
        columns = "µs per probe", "alone: median µs"
        return " / ".join(format_number(min(row[key] for row in others) / rows[name][key]) for key in columns)

    return {
        "exact": speedup(EXACT.name, table[:1]),
        "self-tuned": speedup(SELF_TUNED.name, peers),
        "its recall, %": rows[SELF_TUNED.name]["recall, %"],
        "tuned on the probes": speedup(TUNED_NAME, peers),
        "fastest peer in a batch": min(peers, key=lambda row: row["µs per probe"])["method"],
    }
