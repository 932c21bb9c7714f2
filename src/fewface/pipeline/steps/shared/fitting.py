"""What the evaluate and verify steps share: computing the grid points that are missing, and storing each."""

import logging
from collections.abc import Callable
from typing import Any

from fewface.errors import InputError, describe_error
from fewface.evaluation.identification.probe_batch import ResultColumns
from fewface.files.array_cache import save_arrays
from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.code_digest import require_unedited_code
from fewface.pipeline.cache.tracing.recorder import recording
from fewface.pipeline.job import Job
from fewface.pipeline.specs import FittingSpec, Output, SharedFit
from fewface.pipeline.steps.shared import arrays
from fewface.recognition.estimators.building import build_estimator_chain
from fewface.recognition.estimators.chain import EstimatorChain
from fewface.recognition.estimators.recipe import Recipe


def build_job_model(job: Job[FittingSpec], recipe: Recipe) -> EstimatorChain:
    """Return the unfitted method of one of a job's grid points."""
    spec = job.spec
    widths = arrays.load(job.path(spec.features), "widths").tolist() if recipe.joins else []
    return build_estimator_chain(recipe, spec.input, spec.folder, spec.seed, widths)


def compute_missing_results(
    job: Job[FittingSpec], compute: Callable[[SharedFit, set[str], str], dict[str, ResultColumns]]
) -> None:
    """Compute and store the results of a job that are not yet in the cache.

    `compute` gets a fit, the keys of its missing results and a prefix for the job's status, and returns the
    results by key. If a fit fails, the others still run, and the first failure is raised at the end.
    """
    spec, store = job.spec, job.store
    reasons = []
    with recording(store, spec.folder, spec.fits[0].points[0].trace) as recorder:
        for number, fit in enumerate(spec.fits, 1):
            keys = (key for point in fit.points for key in point.results.values())
            missing = {key for key in keys if not store.has_result(key)}
            try:
                results = compute(fit, missing, f"fit {number} of {len(spec.fits)}") if missing else {}
            except (Exception, SystemExit) as error:  # A user's method may raise anything, or exit.
                logging.exception("%s failed", fit.points[0].recipe)
                reasons.append(describe_error(error))
                for key in missing:
                    write_if_changed(store.failure_file(key), reasons[-1])
                continue
            require_unedited_code(store)
            if results:
                for point in fit.points:
                    recorder.save(point.trace)
            for key, columns in results.items():
                save_arrays(store.result_file(key), columns, compress=True)
    if reasons:
        raise InputError(f"{reasons[0]} (details in {store.log_file(job.output)})")


def upstream_seconds(job: Job[FittingSpec], features: Output, photos: Any) -> ResultColumns:
    """Return the total seconds that decoding, face detection and feature extraction took for some photos."""
    names = ("decoding_seconds", "finding_seconds", "feature_seconds")
    return {name: arrays.load(job.path(features), name)[photos].sum(keepdims=True) for name in names}
