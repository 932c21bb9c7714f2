"""Loading the stored results of one case."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, Grid, Sweep
from fewface.evaluation.identification.probes import Probes
from fewface.pipeline.cache.store import Store, digest
from fewface.pipeline.cache.tracing import content_of
from fewface.pipeline.job import Job
from fewface.pipeline.specs import CaseSpec, Output, SweepSpec
from fewface.pipeline.steps.shared import arrays

Failures = Counter[tuple[str, str, str]]
"""The number of missing results for each method, dataset and reason."""


def load_case(
    store: Store, case: CaseSpec, seed: int, subsets: dict[str, NDArray[np.bool_]], failed: Failures
) -> Case:
    """Return a case with the results that exist, and count the others in `failed`.

    `subsets` marks the dataset's photos that belong to each subset other than "all".
    """
    roles, person, found = (
        arrays.load(store.root / case.split, name) for name in ("roles", "person", "found")
    )
    roles = roles[:, : len(found)]  # Another dataset's distractors follow the dataset's own photos.
    probes = Probes.of(roles, person[: len(found)], found, seed)
    among = {"all": probes.known} | {
        name: photos[probes.pool].all(axis=1) & probes.known for name, photos in subsets.items()
    }
    grids = (load_grid(store, sweep, case.dataset, failed) for sweep in case.sweeps)
    return Case(
        dataset=case.dataset,
        protocol=case.protocol_name,
        gallery_size=case.gallery_size,
        cover=case.cover,
        timed=case.protocol.timed,
        rates=case.protocol.false_positive_rates or [],
        seed=seed,
        roles=roles,
        probes=probes,
        subsets={name: chosen for name, chosen in among.items() if chosen.any()},
        sweeps={grid.name: Sweep(**vars(grid), probes=probes) for grid in grids if grid.results},
        crowd=case.crowd,
    )


def load_grid(store: Store, sweep: SweepSpec, dataset: str, failed: Failures) -> Grid:
    points, results = [], []
    for point in sweep.points:
        if store.has_result(point.result):
            points.append(point)
            with np.load(store.result(point.result)) as stored:
                results.append(dict(stored))
        else:
            failed[sweep.name, dataset, reason_for_failure(store, point.job, point.result)] += 1
    return Grid(
        name=sweep.name,
        variant_of=sweep.variant_of,
        estimator=sweep.estimator,
        inputs=[point.input for point in points],
        code=digest(sweep.code, content_of(store.root / trace for trace in sweep.traces)),
        fixed=sweep.fixed,
        swept=[point.swept for point in points],
        keys=[point.result for point in points],
        results=results,
    )


def reason_for_failure(store: Store, job: Output, result: str | None = None) -> str:
    """Return why a result is missing: what its method said, or else what the nearest failed job said."""
    keys = [key for key in (result, job.partition("/")[2]) if key]
    for key in keys:
        if store.failure(key).is_file():
            return store.failure(key).read_text(encoding="utf-8")[:500]
        if key != result:
            keys += [output.partition("/")[2] for output in Job.load(store, key).spec.outputs()]
    return "its job ended without a result"
