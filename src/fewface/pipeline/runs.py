"""Results as the runs of a tracking server: numbers and settings, with no image and no person's name."""

from collections.abc import Iterator

from fewface.evaluation.case import Case, Sweep
from fewface.pipeline.outcome import Run
from fewface.reporting import results
from fewface.reporting.document import settings
from fewface.reporting.study import Study


def runs(study: Study) -> Iterator[Run]:
    """One for each grid point of each case."""
    digests = {name: data.listing.labelled_digest for name, data in study.datasets.items()}
    for case in study.cases:
        for sweep in case.sweeps.values():
            tags = {
                "data_digest": digests[case.dataset],
                "code_version": f"{study.versions['fewface']}+{sweep.code}",
            }
            yield from (_run(case, sweep, point, tags) for point in range(len(sweep.swept)))


def _run(case: Case, sweep: Sweep, point: int, tags: dict[str, str]) -> Run:
    names = {name: value for name, value in results.names(case, "all", sweep).items() if name != "subset"}
    measures = results.measures(case, sweep, point, "all")
    for subset in list(case.subsets)[1:]:
        measures[f"accuracy.{subset}"] = results.measures(case, sweep, point, subset)["accuracy"]
    shared = names | {"estimator": sweep.estimator, "seed": case.seed}
    inputs = {f"input.{name}": value for name, value in sweep.inputs[point].settings().items()}
    own = {f"estimator.{k}" if k in shared else k: v for k, v in (sweep.fixed | sweep.swept[point]).items()}
    return Run(
        key="|".join(map(str, [sweep.keys[point], sweep.code, case.rate, *names.values()])),
        name=f"{sweep.name} {settings(sweep.swept[point])}".strip(),
        params={name: str(value) for name, value in (shared | inputs | own).items()},
        metrics={name: float(value) for name, value in measures.items() if value is not None},
        tags=tags,
    )
