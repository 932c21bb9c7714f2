"""The machine-readable results: rows for results.csv, verification.csv and metrics.json."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.stats.by_person import Estimate
from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.evaluation.verification.groups import Groups, shared_rate
from fewface.evaluation.verification.metrics import Scored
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
        **deployed_measures(case, sweep.name, subset, point),
        "closed_set_accuracy": sweep.closed.correct[point, among].mean(),
        "n_no_face": int(np.sum(among & ~case.probes.found)),
        "distances_per_probe": result["n_distances"][among].mean() if "n_distances" in result else None,
        "threshold_used": result["threshold"].mean() if "threshold" in result else None,
    }
    return _rounded(found | (times if subset == "all" else dict.fromkeys(times)))


def deployed_measures(
    case: Case, method: str, subset: str = "all", point: int | None = None
) -> dict[str, Any]:
    """Return what a method's gallery gave. Only the selected grid point has these figures."""
    deployed = case.deployed.get(method)
    if deployed is None or point not in (None, deployed.point):
        return dict.fromkeys(("deployed_tpir", "deployed_fpir", "deployed_threshold"))
    threshold = deployed.thresholds.mean()
    return {
        "deployed_tpir": case.deployed_hits(method)[case.subsets[subset]].mean(),
        "deployed_fpir": case.deployed_fpir(method) if case.probes.impostor.any() else None,
        "deployed_threshold": None if np.isinf(threshold) else f"{threshold:.9g}",
    }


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


def _spread(figures: dict[str, Estimate | None]) -> dict[str, Any]:
    """A column for each figure, and then for the ends of its interval."""
    found: dict[str, Any] = {name: own and own.value for name, own in figures.items()}
    for name, own in figures.items():
        found |= {f"{name}_low": own and own.low, f"{name}_high": own and own.high}
    return found


def pair_measures(case: PairCase, scored: Scored) -> dict[str, Any]:
    figures = {"accuracy": scored.accuracy, "eer": scored.eer, "auc": scored.auc}
    figures |= {f"tar_at_far_{np.format_float_positional(rate)}": scored.tar(rate) for rate in case.rates}
    kinds = {
        "genuine": scored.trials.genuine,
        "impostor": ~scored.trials.genuine,
        "no_face": np.isnan(scored.scores),
    }
    counts = {f"n_{name}": int(among.sum()) for name, among in kinds.items()}
    return _rounded(_spread(figures) | {"accuracy_fold_error": scored.fold_error} | counts)


def pair_names(case: PairCase, subset: str, sweep: PairSweep) -> dict[str, Any]:
    return {"dataset": case.dataset, "protocol": case.full_protocol, "subset": subset, "method": sweep.name}


def verification_rows(study: Study) -> list[dict[str, Any]]:
    """Like `result_rows`, for the protocols with pairs."""
    rows = [
        row
        for case in study.pair_cases
        for sweep in case.sweeps.values()
        for point in range(len(sweep.swept))
        for row in _pair_rows(case, sweep, point)
    ]
    columns = dict.fromkeys(name for row in rows for name in row)
    return [columns | row for row in rows]


def _pair_rows(case: PairCase, sweep: PairSweep, point: int) -> Iterator[dict[str, Any]]:
    scored, params = sweep.scored(point), json.dumps(sweep.fixed | sweep.swept[point], ensure_ascii=False)
    groups = scored.roc and Groups(scored, shared_rate(case))
    for subset, among in sweep.trials.subsets.items():
        more: dict[str, Any] = {"cohort": case.cohort}
        if groups:
            more |= {"threshold": f"{groups.threshold:.9g}"} | _spread(groups.rates[subset]._asdict())
        if subset == "all":
            more |= {"ms_total": sweep.ms_a_pair(point)} | (
                _spread({"rank_1": sweep.rank_1}) if sweep.rank_1 else {}
            )
        figures = pair_measures(case, scored.only(among)) | _rounded(more)
        yield pair_names(case, subset, sweep) | {"params": params} | figures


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
        **{k: v for k, v in deployed_measures(case, sweep.name).items() if k != "deployed_threshold"},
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
