"""The machine-readable results: rows for results.csv, verification.csv and metrics.json."""

import json
from typing import Any

import numpy as np

from fewface.evaluation.case import Case, Sweep
from fewface.evaluation.pair_case import PairCase, PairSweep
from fewface.evaluation.scored import Scored
from fewface.reporting.study import Study


def measures(case: Case, sweep: Sweep, point: int, subset: str) -> dict[str, Any]:
    among, result = case.subsets[subset], sweep.results[point]
    accuracy = case.accuracy(sweep, point, among)
    times = {
        "ms_per_probe": sweep.ms_per_probe[point],
        "ms_features": sweep.ms_features[point],
        "ms_total": sweep.ms_total[point],
        "ms_face_finding": sweep.ms_face_finding[point],
        "ms_decoding": sweep.ms_decoding[point],
        "fit_seconds": result["fit_seconds"].mean(),
    }
    found = {
        "accuracy": accuracy and accuracy.value,
        "n_probes": int(among.sum()),
        "accuracy_low": accuracy and accuracy.low,
        "accuracy_high": accuracy and accuracy.high,
        "false_positive_rate": case.rate,
        "strangers_named": case.strangers_named(sweep, point),
        "closed_set_accuracy": sweep.closed.correct[point, among].mean(),
        "n_no_face": int(np.sum(among & ~case.probes.found)),
        "distances_per_probe": result["n_distances"][among].mean() if "n_distances" in result else None,
        "threshold_used": result["threshold"].mean() if "threshold" in result else None,
    }
    return _rounded(found | (times if subset == "all" else dict.fromkeys(times)))


def _rounded(figures: dict[str, Any]) -> dict[str, Any]:
    return {k: round(float(v), 6) if isinstance(v, float | np.floating) else v for k, v in figures.items()}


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


def pair_measures(case: PairCase, scored: Scored) -> dict[str, Any]:
    figures = {"accuracy": scored.accuracy, "eer": scored.eer, "auc": scored.auc}
    figures |= {f"tar_at_far_{rate:f}".rstrip("0"): scored.tar(rate) for rate in case.rates}
    found: dict[str, Any] = {name: own and own.value for name, own in figures.items()}
    for name, own in figures.items():
        found |= {f"{name}_low": own and own.low, f"{name}_high": own and own.high}
    genuine = scored.trials.genuine
    counts = {
        "n_genuine": genuine.sum(),
        "n_impostor": (~genuine).sum(),
        "n_no_face": np.isnan(scored.scores).sum(),
    }
    found |= {"accuracy_fold_error": scored.fold_error} | {name: int(n) for name, n in counts.items()}
    return _rounded(found)


def pair_names(case: PairCase, subset: str, sweep: PairSweep) -> dict[str, Any]:
    return {"dataset": case.dataset, "protocol": case.full_protocol, "subset": subset, "method": sweep.name}


def verification_rows(study: Study) -> list[dict[str, Any]]:
    """Like `result_rows`, for the protocols with pairs."""
    rows = []
    for case, sweep in ((own, each) for own in study.pair_cases for each in own.sweeps.values()):
        for point, swept in enumerate(sweep.swept):
            scored, params = sweep.scored(point), json.dumps(sweep.fixed | swept, ensure_ascii=False)
            rows += [
                pair_names(case, subset, sweep)
                | {"params": params}
                | pair_measures(case, scored.only(among))
                | _rounded(
                    {"cohort": case.cohort, "ms_total": sweep.ms_a_pair(point) if subset == "all" else None}
                )
                | ({"rank_1": round(sweep.rank_1.value, 6)} if sweep.rank_1 and subset == "all" else {})
                for subset, among in sweep.trials.subsets.items()
            ]
    columns = dict.fromkeys(name for row in rows for name in row)
    return [columns | row for row in rows]


def metrics(study: Study) -> dict[str, Any]:
    """The headline figures, nested for DVC. Times are left out, so equal runs give equal files."""
    tree: dict[str, Any] = {}
    for case in study.cases:
        branch = tree.setdefault(case.dataset, {}).setdefault(case.full_protocol, {})
        branch[f"gallery_{case.gallery_size}"] = {
            name: _headline(case, sweep) for name, sweep in case.sweeps.items()
        }
    for pairs in study.pair_cases:
        branch = tree.setdefault(pairs.dataset, {}).setdefault(pairs.full_protocol, {})
        branch = branch.setdefault("pairs", {})
        for name, sweep in pairs.sweeps.items():
            figures = pair_measures(pairs, sweep.headline).items()
            branch[name] = {k: v for k, v in figures if v is not None and not k.endswith(("_low", "_high"))}
    return tree


def _headline(case: Case, sweep: Sweep) -> dict[str, float]:
    accuracy, optimistic = case.accuracy(sweep), case.accuracy(sweep, sweep.best)
    figures = {
        "accuracy": accuracy and accuracy.value,
        "optimistic": optimistic and optimistic.value,
        "false_positive_rate": case.rate,
        "strangers_named": case.strangers_named(sweep),
        "closed_set_accuracy": case.rate and case.estimate(sweep.closed.headline).value,
    }
    return {name: value for name, value in _rounded(figures).items() if value is not None}


def provenance(study: Study) -> dict[str, Any]:
    listings = {name: data.listing for name, data in study.datasets.items()}
    return {
        "seed": study.seed,
        "versions": study.versions,
        "data": {name: listing.labelled_digest for name, listing in listings.items()},
        "content": {name: listing.digest for name, listing in listings.items() if listing.builtin},
        "code": {name: sweep.code for name, sweep in study.methods.items()},
    }
