"""Try grid points of one method on one split."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.classifiers.scoring import Labelled
from fewface.evaluation.identification.pooling import pools_of
from fewface.evaluation.identification.probe_batch import Columns, Questions, join, run_probes, sweep_probes
from fewface.evaluation.splits.roles import Role
from fewface.pipeline.job import Job
from fewface.pipeline.specs import EvaluateSpec, Fit, Output
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.fitting import earlier_seconds, model_of, try_fits
from fewface.pipeline.steps.shared.galleries import galleries
from fewface.recognition.estimators.fitted import Fitted
from fewface.recognition.estimators.model import Model


def run(job: Job[EvaluateSpec], out: Path) -> None:
    try_fits(job, partial(_evaluate, job, count()))


def fitted_on_each(
    job: Job[EvaluateSpec], fit: Fit, model: Model, which: str = "", warm_up: bool = False
) -> Iterator[tuple[Fitted, float]]:
    """The model as fitted on each repeat's gallery, and the seconds that it took."""
    spec = job.spec
    roles = arrays.load(job.path(spec.split), "roles")
    for repeat, (gallery, labels) in enumerate(galleries(job)):
        job.status = f"{which}, split {repeat + 1} of {len(roles)}: fitting"
        ready = {name: arrays.load(job.path(output), str(repeat)) for name, output in fit.ready.items()}
        generic = _generic(job, roles[repeat])
        if warm_up and repeat == 0:
            model.fit(gallery.copy(), labels.copy(), generic, **ready)  # loads compiled code
        start = perf_counter()
        fitted = model.fit(gallery, labels, generic, **ready)
        job.status = job.status.replace("fitting", "identifying")
        yield fitted, perf_counter() - start


def _generic(job: Job[EvaluateSpec], roles: np.ndarray) -> Labelled | None:
    """The rows and labels of the generic people, who are another dataset's or the split's own."""
    if not job.spec.generic:
        return None
    split = job.path(job.spec.split)
    if len(photos := np.flatnonzero(roles == Role.GENERIC)):
        person = arrays.load(split, "person")[photos]
    else:
        photos, person = (np.array(arrays.load(split, name)) for name in ("generic", "generic_person"))
    return arrays.take(arrays.load(job.path(job.spec.generic), "rows"), photos), person


def questions(job: Job[EvaluateSpec], repeat: int, probes: Output) -> Questions:
    """The probes of one repeat, with the rows of one features job."""
    person, roles, found = (arrays.load(job.path(job.spec.split), n) for n in ("person", "roles", "found"))
    rows = partial(arrays.take, arrays.load(job.path(probes), "rows"))
    return Questions(pools_of(roles[repeat], person), rows, person, found)


def _evaluate(
    job: Job[EvaluateSpec], turns: Iterator[int], fit: Fit, missing: set[str], which: str
) -> dict[str, Columns]:
    spec = job.spec
    models = [model_of(job, trial.recipe) for trial in fit.trials]
    settings = [{name: getattr(model.classifier, name) for name in model.query_params} for model in models]
    parts: dict[str, list[Columns]] = defaultdict(list)
    warm_up = spec.warm_up and next(turns) == 0
    for repeat, (fitted, seconds) in enumerate(fitted_on_each(job, fit, models[0], which, warm_up)):
        for probes in spec.probes:
            keys = (trial.results[probes] for trial in fit.trials)
            wanted = {key: own for key, own in zip(keys, settings, strict=True) if key in missing}
            if not wanted:
                continue
            asked = questions(job, repeat, probes)
            if models[0].query_params:
                found = sweep_probes(fitted, list(wanted.values()), asked)
            else:
                found = [run_probes(fitted, asked)]
            links = earlier_seconds(job, probes, asked.pools.ravel())
            for key, columns in zip(wanted, found, strict=True):
                parts[key].append(columns | links | {"fit_seconds": np.array([seconds])})
    return {key: join(repeats) for key, repeats in parts.items()}
