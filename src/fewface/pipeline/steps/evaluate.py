"""Try grid points of one method on one split. Each is stored alone, so only new ones are computed."""

import logging
from collections import defaultdict
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.config.estimators import build
from fewface.errors import InputError, described
from fewface.evaluation.roles import Role, probes_of
from fewface.evaluation.trial import Columns, join, run_probes, sweep_probes
from fewface.files import write_if_changed
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Evaluate, Fit
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.galleries import galleries
from fewface.pipeline.tracing import recording
from fewface.saved import save_arrays


def run(job: Job[Evaluate], out: Path) -> None:
    spec, store, reasons = job.spec, job.store, []
    recipes = [trial.recipe.model_dump() for fit in spec.fits for trial in fit.trials]
    with recording(store, spec.folder, recipes, spec.fits[0].trials[0].trace) as recorder:
        for number, fit in enumerate(spec.fits, 1):
            missing = {
                key for trial in fit.trials for key in trial.results.values() if not store.has_result(key)
            }
            try:
                results = _evaluate(job, fit, missing, f"fit {number} of {len(spec.fits)}") if missing else {}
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


def _evaluate(job: Job[Evaluate], fit: Fit, missing: set[str], which: str) -> dict[str, Columns]:
    """The missing results of one fit, by key."""
    spec = job.spec
    models = [build(trial.recipe, spec.layout, spec.folder, spec.seed) for trial in fit.trials]
    settings = [{name: getattr(model.classifier, name) for name in model.query_params} for model in models]
    person, roles = (arrays.load(job.path(spec.split), name) for name in ("person", "roles"))
    parts: dict[str, list[Columns]] = defaultdict(list)
    for repeat, (gallery, labels) in enumerate(galleries(job)):
        job.status = f"{which}, split {repeat + 1} of {len(roles)}: fitting"
        ready = {name: arrays.load(job.path(output), str(repeat)) for name, output in fit.ready.items()}
        outside = roles[repeat] == Role.GENERIC
        generic = (
            (arrays.take(arrays.load(job.path(spec.rows), "rows"), outside), person[outside])
            if outside.any()
            else None
        )
        if spec.warm_up and repeat == 0:
            models[0].fit(gallery.copy(), labels.copy(), generic, **ready)  # loads compiled code
        start = perf_counter()
        fitted = models[0].fit(gallery, labels, generic, **ready)
        fit_seconds = np.array([perf_counter() - start])

        job.status = job.status.replace("fitting", "identifying")
        images = np.flatnonzero(probes_of(roles[repeat]))
        for probes in spec.probes:
            keys = (trial.results[probes] for trial in fit.trials)
            wanted = {key: own for key, own in zip(keys, settings, strict=True) if key in missing}
            if not wanted:
                continue
            rows = partial(arrays.take, arrays.load(job.path(probes), "rows"))
            if models[0].query_params:
                found = sweep_probes(fitted, list(wanted.values()), rows, images, person[images])
            else:
                found = [run_probes(fitted, rows, images, person[images])]
            links = {
                name: arrays.load(job.path(probes), name)[images].sum(keepdims=True)
                for name in ("decoding_seconds", "finding_seconds", "feature_seconds")
            }
            for key, columns in zip(wanted, found, strict=True):
                parts[key].append(columns | links | {"fit_seconds": fit_seconds})
    return {key: join(repeats) for key, repeats in parts.items()}
