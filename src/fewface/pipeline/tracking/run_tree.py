"""Results as a tree of runs: the execution, each method on each case, and its grid points.

They hold numbers, settings and the report's public files: no face of the user's, and no person's name.
"""

import math
from itertools import product
from typing import Any

from fewface.evaluation.identification.case import Case, Grid, Sweep
from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.pipeline.cache.store import digest
from fewface.pipeline.tracking.outcome import DataInput, Run
from fewface.reporting.document import percent, settings, span
from fewface.reporting.study import Data, Study
from fewface.reporting.tables import results
from fewface.reporting.tables.formats import as_markdown
from fewface.reporting.text import wording
from fewface.reporting.writer import Written

LOG_SPREAD = 50  # a swept number whose values differ by this factor also gets its logarithm


def execution(study: Study, written: Written, files: list[str], key: str) -> Run:
    """`files` are the report's public ones, and `key` stands for all that they are made from."""
    data = {name: _data(name, own) for name, own in study.datasets.items()}
    methods = [
        _method(study, case, sweep, data[case.dataset], written)
        for case in study.cases
        for sweep in {sweep.name: sweep for sweep in [*case.ranking, *case.sweeps.values()]}.values()
    ]
    methods += [
        _verifier(study, case, sweep, data[case.dataset])
        for case in study.pair_cases
        for sweep in case.ranking
    ]
    key = digest(key, [method.model_dump() for method in methods])
    return Run(
        level="execution",
        key=key,
        name=study.title,
        description="\n\n".join(
            [*map(as_markdown, written.finding.splitlines()), "The report is under Artifacts."]
        ),
        seconds=0,
        params={"seed": str(study.seed)},
        tags={"fewface.failures": str(len(study.failures))} if study.failures else {},
        data=list(data.values()),
        artifacts=files,
        children=[method.model_copy(update={"key": f"{key}|{method.key}"}) for method in methods],
    )


def _data(name: str, data: Data) -> DataInput:
    listing = data.listing
    about: dict[str, str | int] = {"people": len(data.people), "items": len(listing.records)}
    about |= {"set": listing.source, "credit": listing.credit} if listing.builtin else {"set": "your own"}
    return DataInput(name=name, digest=listing.labelled_digest, about=about)


def _method(study: Study, case: Case, sweep: Sweep, data: DataInput, written: Written) -> Run:
    where = f"{case.dataset}, {case.full_protocol}, {wording.photos(case.gallery_size)}"
    points = [results.measures(case, sweep, point, "all") for point in range(len(sweep.swept))]
    for point, subset in product(range(len(points)), list(case.subsets)[1:]):
        points[point][f"accuracy.{subset}"] = results.measures(case, sweep, point, subset)["accuracy"]
    accuracy = case.accuracy(sweep)
    figures = {
        "headline_accuracy": accuracy and accuracy.value,
        "accuracy": accuracy and accuracy.value,
        "accuracy_low": accuracy and accuracy.low,
        "accuracy_high": accuracy and accuracy.high,
        "closed_set_accuracy": case.estimate(sweep.closed.headline).value,
        "false_positive_rate": case.rate,
        "strangers_named": case.strangers_named(sweep),
        **results.deployed_measures(case, sweep.name),
        "ms_total": sweep.ms_total[sweep.choice].mean(),
    }
    headline = (
        f"The headline: {wording.measure(case)} {percent(accuracy.value)}% (95% interval {span(accuracy)})."
        if accuracy
        else "There is no headline at the stated false-positive rate; the report says why."
    )
    heat_map = written.heat_maps.get((case.dataset, case.full_protocol, case.gallery_size, sweep.name))
    run = _blank(study, sweep, results.names(case, "all", sweep), where, data)
    run = _filled(run, sweep, f"{headline} {wording.HELD_OUT}", figures, points, case.rate)
    return run.model_copy(update={"artifacts": [heat_map] if heat_map else []})


def _verifier(study: Study, case: PairCase, sweep: PairSweep, data: DataInput) -> Run:
    def measures(point: int | None) -> dict[str, Any]:
        scored = sweep.headline if point is None else sweep.scored(point)
        own = results.pair_measures(case, scored) | {"ms_total": sweep.ms_a_pair(point)}
        subsets = {
            tag: scored.only(among).linear_accuracy for tag, among in list(sweep.trials.subsets.items())[1:]
        }
        return own | {f"accuracy.{tag}": accuracy and accuracy.value for tag, accuracy in subsets.items()}

    figures, accuracy = measures(None), sweep.headline.accuracy
    headline = (
        f"The headline: accuracy on pairs {percent(accuracy.value, 2)}% (95% interval {span(accuracy, 2)}), "
        "with threshold and settings from other folds."
        if accuracy
        else "The folds are too small for an accuracy."
    )
    names = results.pair_names(case, "all", sweep) | {"task": "verification"}
    run = _blank(study, sweep, names, f"{case.dataset}, {case.full_protocol}, pairs", data)
    points = [measures(point) for point in range(len(sweep.swept))]
    return _filled(run, sweep, headline, figures | {"headline_accuracy": figures["accuracy"]}, points, None)


def _blank(study: Study, sweep: Grid, names: dict[str, Any], where: str, data: DataInput) -> Run:
    """A method's run without its figures: what its grid points share."""
    names = {name: value for name, value in names.items() if name != "subset"}
    return Run(
        level="method",
        key="|".join(map(str, names.values())),
        name=f"{sweep.name} on {where}",
        description=as_markdown(wording.explain(sweep)),
        seconds=0,
        params=_texts(names | {"estimator": sweep.estimator, "seed": study.seed}),
        tags={"data_digest": data.digest, "code_version": f"{study.versions['fewface']}+{sweep.code}"},
        data=[data],
    )


def _filled(
    run: Run,
    sweep: Grid,
    headline: str,
    figures: dict[str, Any],
    points: list[dict[str, Any]],
    rate: float | None,
) -> Run:
    children = [_point(sweep, point, run, measures, rate) for point, measures in enumerate(points)]
    own = {
        "description": f"{headline}\n\n{run.description}",
        "seconds": sum(child.seconds for child in children),
        "metrics": _numbers(figures),
        "children": sorted(children, key=lambda child: -child.metrics.get("accuracy", 0)),
    }
    return run.model_copy(update=own)


def _point(sweep: Grid, point: int, method: Run, measures: dict[str, Any], rate: float | None) -> Run:
    swept, result = sweep.swept[point], sweep.results[point]
    inputs = {f"input.{name}": value for name, value in sweep.inputs[point].settings().items()}
    own = {f"estimator.{k}" if k in method.params else k: v for k, v in (sweep.fixed | swept).items()}
    return Run(
        level="grid point",
        key="|".join(map(str, [sweep.keys[point], sweep.code, rate, method.key])),
        name=f"{sweep.name} at {settings(swept) or 'its one setting'}{method.name.removeprefix(sweep.name)}",
        description="One grid point, scored on the test probes. The best of several is optimistic, as it "
        "owes some of its score to luck: quote the headline, in the run above this one.",
        seconds=float(result["seconds"].sum() + result["fit_seconds"].sum()),
        params=method.params | _texts(inputs | own | _logarithms(sweep, swept)),
        metrics=_numbers(measures),
        tags=method.tags | {"fewface.optimistic": "true"},
        data=method.data,
    )


def _logarithms(sweep: Grid, swept: dict[str, Any]) -> dict[str, float]:
    """MLflow's axes are linear, so on them 0.001 and 0.01 would coincide."""

    def positive(value: Any) -> bool:
        return type(value) in (int, float) and 0 < value < math.inf

    found = {}
    for name in (name for name, value in swept.items() if positive(value)):
        values = [point[name] for point in sweep.swept if positive(point.get(name))]
        if max(values) >= LOG_SPREAD * min(values):
            found[f"grid.log10.{name}"] = round(math.log10(swept[name]), 3)
    return found


def _texts(params: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in params.items()}


def _numbers(figures: dict[str, Any]) -> dict[str, float]:
    return {name: round(float(value), 6) for name, value in figures.items() if value is not None}
