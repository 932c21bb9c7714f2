"""Rule `verify`: score each pair with a method, at some grid points. A pair that lacks a face gets NaN."""

from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from fewface.evaluation.identification.probe_batch import ResultColumns
from fewface.evaluation.verification.background_galleries import score_pairs
from fewface.pipeline.job import Job
from fewface.pipeline.specs import SharedFit, VerifySpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.fitting import build_job_model, compute_missing_results, upstream_seconds


def run(job: Job[VerifySpec], out: Path) -> None:
    """Store each grid point's scores in ``work/results/``. Nothing goes into `out`."""
    compute_missing_results(job, partial(_verify, job))


def _verify(
    job: Job[VerifySpec], fit: SharedFit, missing: set[str], status_prefix: str
) -> dict[str, ResultColumns]:
    """Return the `missing` results of one grid point by key, with a fit on each background gallery."""
    spec = job.spec
    point = fit.points[0]  # In verification, points share a fit only if they are equal.
    model = build_job_model(job, point.recipe)
    pairs, person, galleries, gallery_of = arrays.load_each(
        job.path(spec.split), "pairs", "person", "galleries", "gallery_of"
    )
    faces = arrays.load(job.path(spec.faces), "images")
    vectors = arrays.load(job.path(spec.features), "rows")
    pending = {key: features for features, key in point.results.items() if key in missing}
    results: dict[str, ResultColumns] = {
        key: {
            **upstream_seconds(job, features, pairs[:, 1]),
            "score": np.full(len(pairs), np.nan, np.float32),
            "seconds": np.zeros(1),
            "fit_seconds": np.zeros(1),
        }
        for key, features in pending.items()
    }
    order = np.argsort(gallery_of, kind="stable")
    # The first group, which is dropped, holds the pairs that have no gallery.
    pairs_by_gallery = np.split(order, np.searchsorted(gallery_of[order], np.arange(len(galleries))))[1:]
    for number, (photos, pair_indices) in enumerate(zip(galleries, pairs_by_gallery, strict=True)):
        job.status = f"{status_prefix}, gallery {number + 1:,} of {len(galleries):,}"
        if spec.virtual_key:
            gallery, labels = spec.input.gallery_with_virtual_samples(faces[photos], person[photos])
        else:
            gallery, labels = vectors[photos], person[photos]
        gallery = arrays.writable_rows(gallery, slice(None))
        if spec.warm_up and number == 0:  # This loads compiled code.
            model.fit(gallery.copy(), labels.copy()).predict_with_scores(gallery[:2].copy())
        start = perf_counter()
        fitted = model.fit(gallery, labels)
        fit_seconds = perf_counter() - start
        references, probes = pairs[pair_indices, 0], pairs[pair_indices, 1]
        for key, features in pending.items():
            vectors_of = partial(arrays.writable_rows, arrays.load(job.path(features), "rows"))
            scores, seconds = score_pairs(fitted, vectors_of, probes, person[references])
            results[key]["score"][pair_indices] = scores
            results[key]["seconds"] += seconds
            results[key]["fit_seconds"] += fit_seconds
    return results
