"""The machine-readable results: rows for results.csv, metrics.json and MLflow."""

import json
from typing import Any

import numpy as np

from fewface.evaluation.case import Case, Sweep
from fewface.reporting.document import settings
from fewface.reporting.study import Study


def _measures(case: Case, sweep: Sweep, point: int, subset: str) -> dict[str, Any]:
    among, result = case.subsets[subset], sweep.results[point]
    accuracy = case.estimate(sweep.correct[point], among)
    measures = {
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
        name: round(float(v), 6) if isinstance(v, float | np.floating) else v for name, v in measures.items()
    }


def _names(case: Case, subset: str, sweep: Sweep) -> dict[str, Any]:
    names = {"dataset": case.dataset, "protocol": case.full_protocol, "subset": subset}
    return names | {"gallery_size": case.gallery_size, "method": sweep.name}


def result_rows(study: Study) -> list[dict[str, Any]]:
    """A row for each case, subset, method and grid point. What a method cannot tell is None, never 0."""
    return [
        _names(case, subset, sweep)
        | {"params": json.dumps(sweep.fixed | swept, ensure_ascii=False)}
        | _measures(case, sweep, point, subset)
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


def runs(study: Study) -> list[dict[str, Any]]:
    """One record for each grid point of each case, for a tracking server."""
    records = []
    for case in study.cases:
        data_digest = study.datasets[case.dataset].listing.digest
        for sweep in case.sweeps.values():
            for point, swept in enumerate(sweep.swept):
                names = {k: v for k, v in _names(case, "all", sweep).items() if k != "subset"}
                measures = _measures(case, sweep, point, "all")
                for subset in list(case.subsets)[1:]:
                    measures[f"accuracy.{subset}"] = case.estimate(
                        sweep.correct[point], case.subsets[subset]
                    ).value
                inputs = {f"input.{name}": value for name, value in sweep.inputs[point].settings().items()}
                own = {f"estimator.{k}" if k in names else k: v for k, v in (sweep.fixed | swept).items()}
                records.append(
                    {
                        "key": "|".join(map(str, [sweep.keys[point], *names.values()])),
                        "name": f"{sweep.name} {settings(swept)}".strip(),
                        "params": names | {"estimator": sweep.estimator, "seed": study.seed} | inputs | own,
                        "metrics": {name: value for name, value in measures.items() if value is not None},
                        "tags": {
                            "data_digest": data_digest,
                            "code_version": f"{study.versions['fewface']}+{sweep.code}",
                        },
                    }
                )
    return records


def provenance(study: Study) -> dict[str, Any]:
    return {
        "seed": study.seed,
        "versions": study.versions,
        "data": {name: data.listing.digest for name, data in study.datasets.items()},
        "code": {name: sweep.code for case in study.cases for name, sweep in case.sweeps.items()},
    }
