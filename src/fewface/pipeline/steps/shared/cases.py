"""Loading the stored results of one case, and explaining those that are missing."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, GridResults, Sweep
from fewface.evaluation.identification.probes import Probes
from fewface.pipeline.cache.store import Store, digest, key_of
from fewface.pipeline.cache.tracing.traces import traced_files_digest
from fewface.pipeline.job import Job
from fewface.pipeline.specs import CaseSpec, Output, SweepSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.found_faces import probe_has_face

FailureCounts = Counter[tuple[str, str, str]]
"""The number of missing results for each method, dataset and reason."""

_MAX_REASON_LENGTH = 500  # In characters. A user's method may raise an error of any length.


def load_case(
    store: Store, case: CaseSpec, seed: int, subsets: dict[str, NDArray[np.bool_]], failures: FailureCounts
) -> Case:
    """Return a case with the results that exist, and count the others in `failures`.

    `subsets` marks the dataset's photos that belong to each subset other than "all".
    """
    roles, person = arrays.load_each(store.root / case.split, "roles", "person")
    has_face = probe_has_face(store.root / case.split, case.protocol.occlusion_levels.index(case.occlusion))
    roles = roles[:, : len(has_face)]  # Another dataset's distractors follow the dataset's own photos.
    probes = Probes.of(roles, person[: len(has_face)], has_face, seed)
    probe_subsets = {"all": probes.mated}
    for name, in_subset in subsets.items():
        probe_subsets[name] = in_subset[probes.pool].all(axis=1) & probes.mated
    grids = (load_grid(store, sweep, case.dataset, failures) for sweep in case.sweeps)
    return Case(
        dataset=case.dataset,
        protocol=case.protocol_name,
        gallery_size=case.gallery_size,
        occlusion=case.occlusion,
        timed=case.protocol.timed,
        stated_fpirs=case.protocol.false_positive_rates or [],
        seed=seed,
        roles=roles,
        probes=probes,
        subsets={name: in_subset for name, in_subset in probe_subsets.items() if in_subset.any()},
        sweeps={grid.name: Sweep(**vars(grid), probes=probes) for grid in grids if grid.results},
        gallery_people=case.gallery_people,
    )


def load_grid(store: Store, sweep: SweepSpec, dataset: str, failures: FailureCounts) -> GridResults:
    """Return a sweep's grid points that have results, and count the others in `failures`."""
    points, results = [], []
    for point in sweep.points:
        if store.has_result(point.result):
            points.append(point)
            with np.load(store.result_file(point.result)) as stored:
                results.append(dict(stored))
        else:
            failures[sweep.name, dataset, reason_for_failure(store, point.job, point.result)] += 1
    return GridResults(
        name=sweep.name,
        variant_of=sweep.variant_of,
        estimator=sweep.estimator,
        inputs=[point.input for point in points],
        code=digest(sweep.code, traced_files_digest(store.root / trace for trace in sweep.traces)),
        fixed=sweep.fixed,
        swept=[point.swept for point in points],
        keys=[point.result for point in points],
        results=results,
    )


def reason_for_failure(store: Store, job: Output, result: str | None = None) -> str:
    """Return why a result is missing: its method's error, or else that of the nearest failed job upstream."""
    if result and store.failure_file(result).is_file():
        return _read_reason(store, result)
    outputs = [job]
    for output in outputs:  # The list grows during the loop, which makes this a breadth-first search.
        if store.failure_file(key_of(output)).is_file():
            return _read_reason(store, key_of(output))
        outputs += Job.load(store, output).spec.upstream_outputs()
    return "its job ended without a result"


def _read_reason(store: Store, key: str) -> str:
    return store.failure_file(key).read_text(encoding="utf-8")[:_MAX_REASON_LENGTH]
