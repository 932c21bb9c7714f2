"""Rule `evaluate`: fit a method on each gallery of a split, and identify the probes, at some grid points."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.classifiers.scoring import LabelledRows
from fewface.evaluation.identification.pooling import group_probe_photos
from fewface.evaluation.identification.probe_batch import (
    ProbeBatch,
    ResultColumns,
    concatenate_columns,
    run_probes,
    sweep_probes,
)
from fewface.evaluation.splits.roles import Role
from fewface.pipeline.job import Job
from fewface.pipeline.specs import EvaluateSpec, Output, SharedFit
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.fitting import build_job_model, compute_missing_results, upstream_seconds
from fewface.pipeline.steps.shared.found_faces import probe_has_face
from fewface.pipeline.steps.shared.galleries import load_galleries
from fewface.recognition.estimators.chain import EstimatorChain
from fewface.recognition.estimators.fitted import FittedEstimatorChain


def run(job: Job[EvaluateSpec], out: Path) -> None:
    """Store each grid point's per-probe results in ``work/results/``. Nothing goes into `out`."""
    needs_warm_up = job.spec.warm_up

    def compute(fit: SharedFit, missing: set[str], status_prefix: str) -> dict[str, ResultColumns]:
        nonlocal needs_warm_up
        models = [build_job_model(job, point.recipe) for point in fit.points]
        warm_up = needs_warm_up
        needs_warm_up = False  # Compiled code is loaded only once per process.
        return _evaluate(job, fit, models, missing, status_prefix, warm_up)

    compute_missing_results(job, compute)


def fit_each_repeat(
    job: Job[EvaluateSpec],
    fit: SharedFit,
    model: EstimatorChain,
    status_prefix: str = "",
    warm_up: bool = False,
) -> Iterator[tuple[FittedEstimatorChain, float]]:
    """Yield the model as fitted on each repeat's gallery, and the seconds that the fit took.

    With `warm_up`, an untimed fit comes first, so that loading compiled code is not counted.
    """
    roles = arrays.load(job.path(job.spec.split), "roles")
    for repeat, (gallery, labels) in enumerate(load_galleries(job)):
        status = f"{status_prefix}, split {repeat + 1} of {len(roles)}"
        job.status = f"{status}: fitting"
        precomputed = {
            name: arrays.load(job.path(output), str(repeat)) for name, output in fit.precomputed.items()
        }
        generic = _load_generic_people(job, roles[repeat])
        if warm_up and repeat == 0:
            model.fit(gallery.copy(), labels.copy(), generic, **precomputed)
        start = perf_counter()
        fitted = model.fit(gallery, labels, generic, **precomputed)
        job.status = f"{status}: identifying"
        yield fitted, perf_counter() - start


def _load_generic_people(job: Job[EvaluateSpec], roles: np.ndarray) -> LabelledRows | None:
    """Return the generic people's feature vectors and labels in one repeat, if the method gets any."""
    if not job.spec.generic:
        return None
    split = job.path(job.spec.split)
    photos = np.flatnonzero(roles == Role.GENERIC)
    if len(photos):
        labels = arrays.load(split, "person")[photos]
    else:  # They are from another dataset.
        photos, labels = map(np.array, arrays.load_each(split, "generic", "generic_person"))
    return arrays.writable_rows(arrays.load(job.path(job.spec.generic), "rows"), photos), labels


def load_probes(job: Job[EvaluateSpec], repeat: int, features: Output) -> ProbeBatch:
    """Return the probes of one repeat, with their feature vectors from one features job."""
    person, roles = arrays.load_each(job.path(job.spec.split), "person", "roles")
    has_face = probe_has_face(job.path(job.spec.split), job.spec.probes.index(features))
    vectors_of = partial(arrays.writable_rows, arrays.load(job.path(features), "rows"))
    return ProbeBatch(group_probe_photos(roles[repeat], person), vectors_of, person, has_face)


def _evaluate(
    job: Job[EvaluateSpec],
    fit: SharedFit,
    models: list[EstimatorChain],
    missing: set[str],
    status_prefix: str,
    warm_up: bool,
) -> dict[str, ResultColumns]:
    """Return the `missing` results of one fit, by key. `models` has the method at each of its grid points."""
    query_settings = [
        {name: getattr(model.classifier, name) for name in model.query_params} for model in models
    ]
    results_by_repeat: dict[str, list[ResultColumns]] = defaultdict(list)
    for repeat, (fitted, fit_seconds) in enumerate(
        fit_each_repeat(job, fit, models[0], status_prefix, warm_up)
    ):
        for features in job.spec.probes:
            keys = (point.results[features] for point in fit.points)
            pending = {
                key: setting for key, setting in zip(keys, query_settings, strict=True) if key in missing
            }
            if not pending:
                continue
            probes = load_probes(job, repeat, features)
            if models[0].query_params:
                results = sweep_probes(fitted, list(pending.values()), probes)
            else:
                results = [run_probes(fitted, probes)]
            timings = upstream_seconds(job, features, probes.pools.ravel())
            timings["fit_seconds"] = np.array([fit_seconds])
            for key, columns in zip(pending, results, strict=True):
                results_by_repeat[key].append(columns | timings)
    return {key: concatenate_columns(repeats) for key, repeats in results_by_repeat.items()}
