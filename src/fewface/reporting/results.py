"""The machine-readable results: rows for results.csv and metrics.json."""

import json
from typing import Any

import numpy as np

from fewface.evaluation.case import Case, Sweep
from fewface.reporting.study import Study


def measures(case: Case, sweep: Sweep, point: int, subset: str) -> dict[str, Any]:
    among, result = case.subsets[subset], sweep.results[point]
    accuracy = case.estimate(sweep.correct[point], among)
    found = {
        "accuracy": accuracy.value,
        "n_probes": int(among.sum()),
        "accuracy_low": accuracy.low,
        "accuracy_high": accuracy.high,
        "n_no_face": int(np.sum(among & ~case.probes.found)),
        "distances_per_probe": result["n_distances"][among].mean() if "n_distances" in result else None,
        "threshold_used": result["threshold"].mean() if "threshold" in result else None,
        "ms_per_probe": sweep.ms_per_probe[point] if subset == "all" else None,
        "ms_total": sweep.ms_total[point] if subset == "all" else None,
        "fit_seconds": result["fit_seconds"].mean() if subset == "all" else None,
    }
    return {
        name: round(float(v), 6) if isinstance(v, float | np.floating) else v for name, v in found.items()
    }


def names(case: Case, subset: str, sweep: Sweep) -> dict[str, Any]:
    which = {"dataset": case.dataset, "protocol": case.full_protocol, "subset": subset}
    return which | {"gallery_size": case.gallery_size, "method": sweep.name}


def result_rows(study: Study) -> list[dict[str, Any]]:
    """A row for each case, subset, method and grid point. What a method cannot tell is None, never 0."""
    return [
        names(case, subset, sweep)
        | {"params": json.dumps(sweep.fixed | swept, ensure_ascii=False)}
        | measures(case, sweep, point, subset)
        | {"ran_alone": case.timed}
        for case in study.cases
        for subset in case.subsets
        for sweep in case.sweeps.values()
        for point, swept in enumerate(sweep.swept)
    ]


def metrics(study: Study) -> dict[str, Any]:
    """The headline figures, nested for DVC. Times are left out, so equal runs give equal files."""
    tree: dict[str, Any] = {}
    for case in study.cases:
        branch = tree.setdefault(case.dataset, {}).setdefault(case.full_protocol, {})
        branch[f"gallery_{case.gallery_size}"] = {
            name: {
                "accuracy": round(case.estimate(sweep.headline).value, 6),
                "optimistic": round(case.estimate(sweep.correct[sweep.best]).value, 6),
            }
            for name, sweep in case.sweeps.items()
        }
    return tree


def provenance(study: Study) -> dict[str, Any]:
    return {
        "seed": study.seed,
        "versions": study.versions,
        "data": {name: data.listing.digest for name, data in study.datasets.items()},
        "code": {name: sweep.code for case in study.cases for name, sweep in case.sweeps.items()},
    }
