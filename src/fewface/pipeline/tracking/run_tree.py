"""Describing a study as a tree of MLflow runs: the execution, each method on each case, and its grid points.

The runs hold numbers, settings and the report's public files, but none of the user's faces, and no names.
"""

import json
import math
from typing import Any

from fewface.evaluation.identification.case import Case, GridResults, Sweep
from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.pipeline.cache.store import digest
from fewface.pipeline.tracking.outcome import TrackedDataset, TrackedRun
from fewface.reporting.document import format_interval, format_percent, format_setting
from fewface.reporting.study import Study, StudyDataset
from fewface.reporting.tables import results
from fewface.reporting.tables.formats import escape_markdown
from fewface.reporting.text import wording
from fewface.reporting.writer import WrittenReport

# A swept number is also logged as its logarithm if its values span at least this factor.
_MIN_RATIO_FOR_LOG = 50


def build_run_tree(
    study: Study, written: WrittenReport, public_files: list[str], report_key: str
) -> TrackedRun:
    """Return the run of the whole execution, with the report's `public_files` as its artifacts."""
    datasets = {name: _tracked_dataset(name, data) for name, data in study.datasets.items()}
    selection = study.selection
    methods = []
    for case in study.cases:
        for sweep in case.ranking_with_variants:
            dataset = datasets[case.dataset]
            methods.append(_identification_run(study, case, sweep, selection[sweep.name], dataset, written))
    for pair_case in study.pair_cases:
        for pair_sweep in pair_case.ranking:
            dataset = datasets[pair_case.dataset]
            methods.append(
                _verification_run(study, pair_case, pair_sweep, selection[pair_sweep.name], dataset)
            )
    key = digest(report_key, [method.model_dump() for method in methods])
    paragraphs = [*map(escape_markdown, written.finding.splitlines()), "The report is under Artifacts."]
    return TrackedRun(
        level="execution",
        key=key,
        name=study.title,
        description="\n\n".join(paragraphs),
        seconds=0,
        params={"seed": str(study.seed)},
        tags={"fewface.failures": str(len(study.failures))} if study.failures else {},
        datasets=list(datasets.values()),
        artifacts=public_files,
        children=[method.model_copy(update={"key": f"{key}|{method.key}"}) for method in methods],
    )


def _tracked_dataset(name: str, data: StudyDataset) -> TrackedDataset:
    listing = data.listing
    profile: dict[str, str | int] = {"people": len(data.people), "items": len(listing.records)}
    if listing.builtin:
        profile |= {"set": listing.source, "credit": listing.credit}
    else:
        profile["set"] = "your own"
    return TrackedDataset(name=name, digest=listing.labelled_digest, profile=profile)


def _identification_run(
    study: Study,
    case: Case,
    sweep: Sweep,
    selected: dict[str, Any],
    dataset: TrackedDataset,
    written: WrittenReport,
) -> TrackedRun:
    """Return the run of one method on one case of identification, with its grid points."""
    point_metrics = []
    for point in range(len(sweep.swept)):
        metrics = results.point_measures(case, sweep, point, "all")
        for subset in list(case.subsets)[1:]:  # The first is "all".
            metrics[f"accuracy.{subset}"] = results.point_measures(case, sweep, point, subset)["accuracy"]
        point_metrics.append(metrics)
    accuracy = case.accuracy(sweep)
    method_metrics: dict[str, Any] = {}
    if accuracy:
        method_metrics = {
            "headline_accuracy": accuracy.value,
            "accuracy": accuracy.value,
            "accuracy_low": accuracy.low,
            "accuracy_high": accuracy.high,
        }
        summary = (
            f"Cross-validated {wording.measure_name(case)}: {format_percent(accuracy.value)}% "
            f"(95% interval {format_interval(accuracy)})."
        )
    else:
        summary = "There is no accuracy at the stated false-positive rate; the report says why."
    method_metrics |= {
        "closed_set_accuracy": case.estimate(sweep.closed_set.cross_validated_hits).value,
        "false_positive_rate": case.target_fpir,
        "strangers_named": case.measured_fpir(sweep),
        **results.deployed_measures(case, sweep.name),
        "ms_total": sweep.ms_total[sweep.cross_validated_points].mean(),
    }
    case_name = f"{case.dataset}, {case.full_protocol}, {wording.photos_per_person(case.gallery_size)}"
    run = _empty_method_run(study, sweep, results.key_columns(case, "all", sweep), case_name, dataset)
    run = _with_results(
        run,
        sweep,
        selected,
        f"{summary} {wording.CROSS_VALIDATED}",
        method_metrics,
        point_metrics,
        case.target_fpir,
    )
    heat_map = written.heat_maps.get((case.dataset, case.full_protocol, case.gallery_size, sweep.name))
    return run.model_copy(update={"artifacts": [heat_map] if heat_map else []})


def _verification_run(
    study: Study, case: PairCase, sweep: PairSweep, selected: dict[str, Any], dataset: TrackedDataset
) -> TrackedRun:
    """Return the run of one method on one case of verification, with its grid points."""

    def metrics_at(point: int | None) -> dict[str, Any]:
        """Return the metrics at a grid point or, for None, at the cross-validated settings."""
        scored = sweep.cross_validated_metrics if point is None else sweep.metrics_at(point)
        metrics = results.pair_measures(case, scored) | {"ms_total": sweep.ms_per_pair(point)}
        for tag, in_subset in list(sweep.pairs.subsets.items())[1:]:  # The first is "all".
            subset_accuracy = scored.select_pairs(in_subset).accuracy_influence
            metrics[f"accuracy.{tag}"] = subset_accuracy.value if subset_accuracy else None
        return metrics

    method_metrics = metrics_at(None)
    method_metrics["headline_accuracy"] = method_metrics["accuracy"]
    if accuracy := sweep.cross_validated_metrics.accuracy:
        summary = (
            f"Cross-validated accuracy on pairs: {format_percent(accuracy.value, 2)}% "
            f"(95% interval {format_interval(accuracy, 2)}), "
            "with the threshold and settings from other folds."
        )
    else:
        summary = "The folds are too small to give an accuracy."
    labels = results.pair_key_columns(case, "all", sweep) | {"task": "verification"}
    run = _empty_method_run(study, sweep, labels, f"{case.dataset}, {case.full_protocol}, pairs", dataset)
    point_metrics = [metrics_at(point) for point in range(len(sweep.swept))]
    return _with_results(run, sweep, selected, summary, method_metrics, point_metrics, rate=None)


def _empty_method_run(
    study: Study, sweep: GridResults, labels: dict[str, Any], case_name: str, dataset: TrackedDataset
) -> TrackedRun:
    """Return a method's run with only what its grid points share. `labels` name the case and the method."""
    labels = {name: value for name, value in labels.items() if name != "subset"}
    return TrackedRun(
        level="method",
        key="|".join(map(str, labels.values())),
        name=f"{sweep.name} on {case_name}",
        description=escape_markdown(wording.describe_method(sweep)),
        seconds=0,
        params=_as_params(labels | {"estimator": sweep.estimator, "seed": study.seed}),
        tags={"data_digest": dataset.digest, "code_version": f"{study.versions['fewface']}+{sweep.code}"},
        datasets=[dataset],
    )


def _with_results(
    run: TrackedRun,
    sweep: GridResults,
    selected: dict[str, Any],
    summary: str,
    method_metrics: dict[str, Any],
    point_metrics: list[dict[str, Any]],
    rate: float | None,
) -> TrackedRun:
    """Return a method's run with its metrics, its `selected` setting and its grid points, the best first."""
    children = []
    for point, metrics in enumerate(point_metrics):
        # The selection tells settings apart by their JSON, in which 1, 1.0 and true differ.
        is_selected = json.dumps(sweep.swept[point]) == json.dumps(selected)
        child = _grid_point_run(sweep, point, run, metrics, rate)
        children.append(child.model_copy(update={"selected": is_selected}))
    return run.model_copy(
        update={
            "description": f"{summary}\n\n{run.description}",
            "seconds": sum(child.seconds for child in children),
            "params": run.params
            | _as_params({f"selected.{name}": value for name, value in selected.items()}),
            "metrics": _as_metrics(method_metrics),
            "children": sorted(children, key=lambda child: -child.metrics.get("accuracy", 0)),
        }
    )


def _grid_point_run(
    sweep: GridResults, point: int, method: TrackedRun, metrics: dict[str, Any], rate: float | None
) -> TrackedRun:
    """Return the run of one grid point. Its metrics, and so its key, depend on the false-positive `rate`."""
    swept, result = sweep.swept[point], sweep.results[point]
    params = {f"input.{name}": value for name, value in sweep.inputs[point].settings().items()}
    for name, value in (sweep.fixed | swept).items():
        # An estimator's parameter, such as `seed`, must not replace the method run's parameter of that name.
        params[f"estimator.{name}" if name in method.params else name] = value
    return TrackedRun(
        level="grid point",
        key="|".join(map(str, [sweep.keys[point], sweep.code, rate, method.key])),
        name=f"{sweep.name} at {format_setting(swept) or 'its one setting'}"
        f"{method.name.removeprefix(sweep.name)}",
        description="One grid point, scored on the test probes. The best of several is biased upwards, so "
        "quote the cross-validated accuracy, which is in the parent run.",
        seconds=float(result["seconds"].sum() + result["fit_seconds"].sum()),
        params=method.params | _as_params(params | _log_params(sweep, swept)),
        metrics=_as_metrics(metrics),
        tags=method.tags | {"fewface.optimistic": "true"},
        datasets=method.datasets,
    )


def _log_params(sweep: GridResults, swept: dict[str, Any]) -> dict[str, float]:
    """Return the logarithms of the swept values with a wide range, which MLflow's linear axes cannot show."""

    def is_positive(value: Any) -> bool:
        return type(value) in (int, float) and 0 < value < math.inf

    logarithms = {}
    for name, value in swept.items():
        if is_positive(value):
            values = [point[name] for point in sweep.swept if is_positive(point.get(name))]
            if max(values) >= _MIN_RATIO_FOR_LOG * min(values):
                logarithms[f"grid.log10.{name}"] = round(math.log10(value), 3)
    return logarithms


def _as_params(values: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items()}


def _as_metrics(values: dict[str, Any]) -> dict[str, float]:
    return {name: round(float(value), 6) for name, value in values.items() if value is not None}
