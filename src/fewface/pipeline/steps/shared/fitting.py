"""What the steps that try grid points share. Each is stored alone, so only new ones are computed."""

import logging
from collections.abc import Callable
from typing import Any

from fewface.errors import InputError, described
from fewface.evaluation.identification.probe_batch import Columns
from fewface.files.array_cache import save_arrays
from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.tracing import recording
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Fit, Fitting, Output
from fewface.pipeline.steps.shared import arrays
from fewface.recognition.estimators.building import build
from fewface.recognition.estimators.model import Model
from fewface.recognition.estimators.recipe import Recipe


def model_of(job: Job[Fitting], recipe: Recipe) -> Model:
    spec = job.spec
    widths = arrays.load(job.path(spec.rows), "widths").tolist() if recipe.joins else []
    return build(recipe, spec.input, spec.folder, spec.seed, widths)


def try_fits(job: Job[Fitting], compute: Callable[[Fit, set[str], str], dict[str, Columns]]) -> None:
    """`compute` gets a fit, the keys of its missing results and words for its status, and gives them."""
    spec, store, reasons = job.spec, job.store, []
    recipes = [trial.recipe.model_dump() for fit in spec.fits for trial in fit.trials]
    with recording(store, spec.folder, recipes, spec.fits[0].trials[0].trace) as recorder:
        for number, fit in enumerate(spec.fits, 1):
            missing = {
                key for trial in fit.trials for key in trial.results.values() if not store.has_result(key)
            }
            try:
                results = compute(fit, missing, f"fit {number} of {len(spec.fits)}") if missing else {}
            except (Exception, SystemExit) as error:  # a method may do anything, and its other points go on
                logging.exception("%s failed", fit.trials[0].recipe)
                reasons.append(described(error))
                for key in missing:
                    write_if_changed(store.failure(key), reasons[-1])
                continue
            store.require_planned_code()
            for trial in fit.trials if results else []:
                recorder.save(trial.trace)
            for key, columns in results.items():
                save_arrays(store.result(key), columns, compress=True)
    if reasons:
        raise InputError(f"{reasons[0]} (details in {store.log(job.output)})")


def earlier_seconds(job: Job[Fitting], rows: Output, photos: Any) -> Columns:
    """What the links before the method took for some photos."""
    names = ("decoding_seconds", "finding_seconds", "feature_seconds")
    return {name: arrays.load(job.path(rows), name)[photos].sum(keepdims=True) for name in names}
