"""The machine-readable results: results.csv, verification.csv, metrics.json and provenance.json."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.stats.by_person import Estimate
from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.evaluation.verification.groups import GroupAnalysis, group_threshold_fmr
from fewface.evaluation.verification.metrics import VerificationMetrics
from fewface.reporting.study import Study


def result_rows(study: Study) -> list[dict[str, Any]]:
    """Return the rows of results.csv: one for each case, subset, method and grid point.

    A value that a method cannot give is None, never 0.
    """
    return [
        key_columns(case, subset, sweep)
        | {"params": json.dumps(sweep.fixed | swept, ensure_ascii=False)}
        | point_measures(case, sweep, point, subset)
        | {"ran_alone": case.timed}
        for case in study.cases
        for subset in case.subsets
        for sweep in case.sweeps.values()
        for point, swept in enumerate(sweep.swept)
    ]


def key_columns(case: Case, subset: str, sweep: Sweep) -> dict[str, Any]:
    """Return the columns of results.csv that identify a case, a subset and a method."""
    return {
        "dataset": case.dataset,
        "protocol": case.full_protocol,
        "subset": subset,
        "gallery_size": case.gallery_size,
        "method": sweep.name,
    }


def point_measures(case: Case, sweep: Sweep, point: int, subset: str) -> dict[str, Any]:
    """Return the measured columns of results.csv for one grid point. Only the subset "all" has times."""
    in_subset = case.subsets[subset]
    result = sweep.results[point]
    accuracy, low, high = case.accuracy(sweep, point, in_subset) or (None, None, None)
    values = {
        "accuracy": accuracy,
        "n_probes": int(in_subset.sum()),
        "accuracy_low": low,
        "accuracy_high": high,
        "false_positive_rate": case.target_fpir,
        "strangers_named": case.measured_fpir(sweep, point),
        **deployed_measures(case, sweep.name, subset, point),
        "closed_set_accuracy": sweep.closed_set.correct[point, in_subset].mean(),
        "n_no_face": int(np.sum(in_subset & ~case.probes.has_face)),
        "distances_per_probe": result["n_distances"][in_subset].mean() if "n_distances" in result else None,
        "threshold_used": result["threshold"].mean() if "threshold" in result else None,
    }
    times = {
        "ms_per_probe": sweep.ms_per_probe[point],
        "ms_features": sweep.ms_features[point],
        "ms_total": sweep.ms_total[point],
        "ms_face_finding": sweep.ms_face_finding[point],
        "ms_decoding": sweep.ms_decoding[point],
        "fit_seconds": result["fit_seconds"].mean(),
    }
    return _rounded(values | (times if subset == "all" else dict.fromkeys(times)))


def deployed_measures(
    case: Case, method: str, subset: str = "all", point: int | None = None
) -> dict[str, Any]:
    """Return the rates and the threshold of a method's real galleries. Only its selected point has them."""
    deployed = case.deployed.get(method)
    if deployed is None or point not in (None, deployed.point):
        return dict.fromkeys(("deployed_tpir", "deployed_fpir", "deployed_threshold"))
    threshold = deployed.thresholds.mean()
    return {
        "deployed_tpir": case.deployed_hits(method)[case.subsets[subset]].mean(),
        "deployed_fpir": case.deployed_fpir(method) if case.probes.stranger_with_face.any() else None,
        "deployed_threshold": None if np.isinf(threshold) else f"{threshold:.9g}",
    }


def verification_rows(study: Study) -> list[dict[str, Any]]:
    """Return the rows of verification.csv: one for each case, method, grid point and subset."""
    rows = [
        row
        for case in study.pair_cases
        for sweep in case.sweeps.values()
        for point in range(len(sweep.swept))
        for row in _pair_rows(case, sweep, point)
    ]
    empty_row = dict.fromkeys(name for row in rows for name in row)
    return [empty_row | row for row in rows]


def pair_key_columns(case: PairCase, subset: str, sweep: PairSweep) -> dict[str, Any]:
    """Return the columns of verification.csv that identify a case, a subset and a method."""
    return {"dataset": case.dataset, "protocol": case.full_protocol, "subset": subset, "method": sweep.name}


def pair_measures(case: PairCase, scored: VerificationMetrics) -> dict[str, Any]:
    """Return the accuracy, EER, AUC and true-accept rates of some scored pairs, with intervals and counts."""
    estimates = {"accuracy": scored.accuracy, "eer": scored.eer, "auc": scored.auc}
    estimates |= {
        f"tar_at_far_{np.format_float_positional(rate)}": scored.tar(rate) for rate in case.reported_fars
    }
    others = {
        "accuracy_fold_error": scored.fold_error,
        "n_genuine": int(scored.pairs.genuine.sum()),
        "n_impostor": int((~scored.pairs.genuine).sum()),
        "n_no_face": int(np.isnan(scored.scores).sum()),
    }
    return _rounded(_estimate_columns(estimates) | others)


def _pair_rows(case: PairCase, sweep: PairSweep, point: int) -> Iterator[dict[str, Any]]:
    """Yield a row for each subset at one grid point."""
    scored = sweep.metrics_at(point)
    params = json.dumps(sweep.fixed | sweep.swept[point], ensure_ascii=False)
    groups = GroupAnalysis(scored, group_threshold_fmr(case)) if scored.roc else None
    for subset, in_subset in sweep.pairs.subsets.items():
        extra: dict[str, Any] = {"cohort": case.background_people}
        if groups:
            extra["threshold"] = f"{groups.threshold:.9g}"
            extra |= _estimate_columns(groups.rates[subset]._asdict())
        if subset == "all":
            extra["ms_total"] = sweep.ms_per_pair(point)
            if sweep.rank_1:
                extra |= _estimate_columns({"rank_1": sweep.rank_1})
        values = pair_measures(case, scored.select_pairs(in_subset)) | _rounded(extra)
        yield pair_key_columns(case, subset, sweep) | {"params": params} | values


def _estimate_columns(estimates: dict[str, Estimate | None]) -> dict[str, Any]:
    """Return a column for each estimate, followed by the `_low` and `_high` columns of their intervals."""
    values: dict[str, float | None] = {}
    bounds: dict[str, float | None] = {}
    for name, estimate in estimates.items():
        values[name], bounds[f"{name}_low"], bounds[f"{name}_high"] = estimate or (None, None, None)
    return values | bounds


def metrics(study: Study) -> dict[str, Any]:
    """Return the main results, nested for DVC. Times are left out, so that equal runs give equal files."""
    tree: dict[str, Any] = {}
    for case in study.cases:
        branch = tree.setdefault(case.dataset, {}).setdefault(case.full_protocol, {})
        branch[f"gallery_{case.gallery_size}"] = {
            name: _identification_metrics(case, sweep) for name, sweep in case.sweeps.items()
        }
    for pair_case in study.pair_cases:
        branch = tree.setdefault(pair_case.dataset, {}).setdefault(pair_case.full_protocol, {})
        branch = branch.setdefault("pairs", {})
        for name, sweep in pair_case.sweeps.items():
            branch[name] = {
                key: value
                for key, value in pair_measures(pair_case, sweep.cross_validated_metrics).items()
                if value is not None and not key.endswith(("_low", "_high"))
            }
    return tree


def _identification_metrics(case: Case, sweep: Sweep) -> dict[str, float]:
    cross_validated, best_on_test = case.accuracy(sweep), case.accuracy(sweep, sweep.best_test_point)
    deployed = deployed_measures(case, sweep.name)
    values = {
        "accuracy": cross_validated.value if cross_validated else None,
        "optimistic": best_on_test.value if best_on_test else None,
        "false_positive_rate": case.target_fpir,
        "strangers_named": case.measured_fpir(sweep),
        "deployed_tpir": deployed["deployed_tpir"],
        "deployed_fpir": deployed["deployed_fpir"],
        "closed_set_accuracy": case.estimate(sweep.closed_set.cross_validated_hits).value
        if case.target_fpir
        else None,
    }
    if (distances := sweep.column("n_distances")) is not None:
        values["distances_per_probe"] = sweep.at_cross_validated_points(distances)[case.probes.mated].mean()
    return {name: value for name, value in _rounded(values).items() if value is not None}


def timings(study: Study) -> dict[str, Any]:
    """Return each method's times at its cross-validated settings, nested as in `metrics`."""
    tree: dict[str, Any] = {}
    for case in study.cases:
        branch = tree.setdefault(case.dataset, {}).setdefault(case.full_protocol, {})
        branch[f"gallery_{case.gallery_size}"] = {
            name: _rounded(
                {
                    "ms_per_probe": sweep.ms_per_probe[sweep.cross_validated_points].mean(),
                    "ms_total": sweep.ms_total[sweep.cross_validated_points].mean(),
                }
            )
            for name, sweep in case.sweeps.items()
        }
    for pair_case in study.pair_cases:
        branch = tree.setdefault(pair_case.dataset, {}).setdefault(pair_case.full_protocol, {})
        branch["pairs"] = {
            name: _rounded({"ms_total": sweep.ms_per_pair()}) for name, sweep in pair_case.sweeps.items()
        }
    return tree


def provenance(study: Study) -> dict[str, Any]:
    """Return the seed, the library versions, and the digests of the data and of each method's code."""
    listings = {name: data.listing for name, data in study.datasets.items()}
    return {
        "seed": study.seed,
        "versions": study.versions,
        "data": {name: listing.labelled_digest for name, listing in listings.items()},
        "content": {name: listing.digest for name, listing in listings.items() if listing.builtin},
        "code": {name: sweep.code for name, sweep in study.methods.items()},
    }


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {k: round(float(v), 6) if isinstance(v, float | np.floating) else v for k, v in values.items()}
