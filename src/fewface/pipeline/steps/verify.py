"""Score the pairs with grid points of one method. A pair in which a face is missing gets NaN."""

from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.evaluation.identification.probe_batch import Columns
from fewface.evaluation.verification.background_galleries import score_pairs
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Fit, VerifySpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.fitting import earlier_seconds, model_of, try_fits


def run(job: Job[VerifySpec], out: Path) -> None:
    try_fits(job, partial(_verify, job))


def _verify(job: Job[VerifySpec], fit: Fit, missing: set[str], which: str) -> dict[str, Columns]:
    spec, trial = job.spec, fit.trials[0]
    model = model_of(job, trial.recipe)
    pairs, person, galleries, gallery_of = (
        arrays.load(job.path(spec.split), name) for name in ("pairs", "person", "galleries", "gallery_of")
    )
    faces, rows = arrays.load(job.path(spec.faces), "images"), arrays.load(job.path(spec.rows), "rows")
    wanted = {key: probes for probes, key in trial.results.items() if key in missing}
    results: dict[str, Columns] = {
        key: earlier_seconds(job, probes, pairs[:, 1])
        | {
            "score": np.full(len(pairs), np.nan, np.float32),
            "seconds": np.zeros(1),
            "fit_seconds": np.zeros(1),
        }
        for key, probes in wanted.items()
    }
    order = np.argsort(gallery_of, kind="stable")
    served = np.split(order, np.searchsorted(gallery_of[order], np.arange(len(galleries))))[1:]
    for number, (photos, own) in enumerate(zip(galleries, served, strict=True)):
        job.status = f"{which}, gallery {number + 1:,} of {len(galleries):,}"
        labels = person[photos]
        gallery, labels = (
            spec.input.gallery(faces[photos], labels) if spec.samples else (rows[photos], labels)
        )
        gallery = arrays.take(gallery, slice(None))
        if spec.warm_up and number == 0:
            model.fit(gallery.copy(), labels.copy()).ask(gallery[:2].copy())  # loads compiled code
        start = perf_counter()
        fitted = model.fit(gallery, labels)
        fit_seconds = perf_counter() - start
        for key, probes in wanted.items():
            asked = partial(arrays.take, arrays.load(job.path(probes), "rows"))
            results[key]["score"][own], seconds = score_pairs(
                fitted, asked, pairs[own, 1], person[pairs[own, 0]]
            )
            results[key]["seconds"] += seconds
            results[key]["fit_seconds"] += fit_seconds
    return results
