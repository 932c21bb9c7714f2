"""``fewface export``: writing the scores of a finished run to files.

The scores of pairs are in the cache. Identification has a score for every probe and enrolled person, which is
too many to keep for every grid point, so the method is fitted again on the cached feature vectors.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from fewface.config.params import ParamsFile
from fewface.datasets.readers.score_file import MAX_COMPARISONS
from fewface.errors import InputError, reraise_as_input_error, suggest
from fewface.evaluation.identification.case import Case, GridResults, Sweep
from fewface.evaluation.splits.roles import Role
from fewface.evaluation.verification.case import PairSweep, standardize_scores
from fewface.pipeline.cache.store import Store
from fewface.pipeline.job import Job
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.finished_run import finished_run
from fewface.pipeline.specs import CaseSpec, EvaluateSpec, ReportSpec
from fewface.pipeline.steps.evaluate import fit_each_repeat, load_probes
from fewface.pipeline.steps.report import build_study
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.fitting import build_job_model
from fewface.reporting.document import slug
from fewface.reporting.study import Study, StudyDataset
from fewface.reporting.tables.score_files import ExportedScores, ExportedTemplate, write_scores


class _ExportableSweep(NamedTuple):
    """One method on one case."""

    case_name: str
    protocol: str
    sweep: GridResults
    # It returns the comparisons at a grid point or, for None, at the cross-validated settings.
    comparisons_at: Callable[[int | None], ExportedScores]
    skip_reason: str = ""  # Why it cannot be exported, if it cannot.


def export_scores(
    file: ParamsFile,
    project: Project,
    out: Path,
    protocols: Collection[str],
    methods: Collection[str],
    every_point: bool,
) -> Iterator[str]:
    """Write score files under `out`, and yield a line for each that is written or left out.

    Empty `protocols` or `methods` mean all. With `every_point`, each grid point gets files too, besides the
    cross-validated settings.
    """
    _require_defined(file, protocols, file.params.protocols, "protocol")
    _require_defined(file, methods, file.params.methods, "method")
    with finished_run(file, project) as report:
        yield from _write_score_files(report, out, protocols, methods, every_point)


def _write_score_files(
    report: Job[ReportSpec],
    out: Path,
    protocols: Collection[str],
    methods: Collection[str],
    every_point: bool,
) -> Iterator[str]:
    study = build_study(report)
    yield from (f"Left out, as it failed: {failure.what}." for failure in study.failures)
    times_used: Counter[Path] = Counter()  # Different names may give the same slug.
    for item in _exportable_sweeps(study, report.spec, report.store):
        method = item.sweep.name
        if (protocols and item.protocol not in protocols) or (methods and method not in methods):
            continue
        if item.skip_reason:
            yield f"Left out: {method} on {item.case_name}. {item.skip_reason}"
            continue
        points: list[tuple[int | None, dict[str, Any]]] = [(None, {})]
        if every_point and len(item.sweep.swept) > 1:
            points += enumerate(item.sweep.swept)
        folder = out / (slug(item.case_name) or "scores")
        for point, swept in points:
            stem = slug(method, *(f"{name}-{value}" for name, value in swept.items())) or "method"
            times_used[folder / stem] += 1
            if times_used[folder / stem] > 1:
                stem += f"_{times_used[folder / stem]}"
            with reraise_as_input_error(method), threadpool_limits(1):
                comparisons = item.comparisons_at(point)
            yield f"{write_scores(comparisons, folder, stem)}: {len(comparisons.scores):,} scores"
    if not times_used:
        raise InputError("There are no scores to export.")


def _require_defined(file: ParamsFile, names: Collection[str], defined: Collection[str], kind: str) -> None:
    for name in names:
        if name not in defined:
            raise InputError(f"{file.path} has no {kind} {name!r}. {suggest(name, defined)}")


def _exportable_sweeps(study: Study, spec: ReportSpec, store: Store) -> Iterator[_ExportableSweep]:
    for pair_case in study.pair_cases:
        case_name = f"{pair_case.dataset}, {pair_case.full_protocol}"
        for pair_sweep in pair_case.sweeps.values():
            comparisons_at = partial(_pair_comparisons, study.datasets[pair_case.dataset], pair_sweep)
            yield _ExportableSweep(case_name, pair_case.protocol, pair_sweep, comparisons_at)
    for case, case_spec in zip(study.cases, spec.cases, strict=True):
        case_name = f"{case.dataset}, {case.full_protocol}, gallery {case.gallery_size}"
        roles, person = arrays.load_each(store.root / case_spec.split, "roles", "person")
        n_comparisons = sum(
            len(np.unique(person[role == Role.GALLERY])) * np.sum(case.probes.repeat == repeat)
            for repeat, role in enumerate(roles)
        )
        for sweep in case.sweeps.values():
            skip_reason = ""
            if sweep.column("rank") is None:
                skip_reason = "It does not score every enrolled person."
            elif n_comparisons > MAX_COMPARISONS:
                skip_reason = f"Its {n_comparisons:,} comparisons are over the limit of {MAX_COMPARISONS:,}."
            comparisons_at = partial(_probe_comparisons, study, store, case, case_spec, sweep)
            yield _ExportableSweep(case_name, case.protocol, sweep, comparisons_at, skip_reason)


def _pair_comparisons(data: StudyDataset, sweep: PairSweep, point: int | None) -> ExportedScores:
    """Return the stored scores of a verification case, at a grid point or at the cross-validated settings."""
    templates = [
        ExportedTemplate.of([record], has_face)
        for record, has_face in zip(data.listing.records, data.face_found, strict=True)
    ]
    scores = (sweep.cross_validated_metrics if point is None else sweep.metrics_at(point)).scores
    return ExportedScores(templates, sweep.pairs.photos, scores, sweep.pairs.folds)


def _probe_comparisons(
    study: Study, store: Store, case: Case, spec: CaseSpec, sweep: Sweep, point: int | None
) -> ExportedScores:
    """Return each probe's score for every enrolled person, at a grid point or cross-validated."""
    probes = case.probes
    templates, sides, is_impostor = _list_comparisons(study, store, case, spec)
    probe_of = sides[:, 1]
    point_of_probe = (
        sweep.closed_set.cross_validated_points if point is None else np.full(len(probes.image), point)
    )
    point_of = point_of_probe[probe_of]
    points_used = np.unique(point_of)
    scores = np.empty(len(sides))
    for used in points_used:
        point_scores = np.concatenate(list(_recompute_scores(store, spec, sweep.keys[used])))
        point_scores[~probes.has_face[probe_of]] = np.nan
        if len(points_used) > 1:  # The scores of different grid points need a common scale.
            point_scores = standardize_scores(point_scores, point_scores[is_impostor])
        scores[point_of == used] = point_scores[point_of == used]
    return ExportedScores(templates, sides, scores)


def _list_comparisons(
    study: Study, store: Store, case: Case, spec: CaseSpec
) -> tuple[list[ExportedTemplate], NDArray[np.int64], NDArray[np.bool_]]:
    """Return an identification case's templates, its comparisons, and which of those are impostor ones.

    The templates are the probes, followed by each repeat's enrolled people. The comparisons have the shape
    (n, 2): the index of an enrolled person's template, and that of a probe of the same repeat.
    """
    probes = case.probes
    records = study.datasets[case.dataset].listing.records
    roles, person = arrays.load_each(store.root / spec.split, "roles", "person")
    if len(person) > len(records):
        records += study.datasets[str(spec.protocol.distractors)].listing.records
    prefixes = [f"split {repeat + 1}/" if len(roles) > 1 else "" for repeat in range(len(roles))]
    templates = [
        ExportedTemplate.of([records[photo] for photo in photos], has_face, prefixes[repeat])
        for photos, has_face, repeat in zip(probes.pool, probes.has_face, probes.repeat, strict=True)
    ]
    template_person = list(probes.person)
    sides_by_repeat = []
    for repeat, role in enumerate(roles):
        gallery = np.flatnonzero(role == Role.GALLERY)
        people = np.unique(person[gallery])
        references = len(templates) + np.arange(len(people))
        for enrolled in people:
            enrolled_records = [records[photo] for photo in gallery[person[gallery] == enrolled]]
            templates.append(ExportedTemplate.of(enrolled_records, True, prefixes[repeat]))
            template_person.append(enrolled)
        all_pairs = np.meshgrid(references, np.flatnonzero(probes.repeat == repeat))
        sides_by_repeat.append(np.stack(all_pairs, axis=2).reshape(-1, 2))
    sides = np.concatenate(sides_by_repeat)
    people_compared = np.array(template_person)[sides]
    return templates, sides, people_compared[:, 0] != people_compared[:, 1]


def _recompute_scores(store: Store, case: CaseSpec, key: str) -> Iterator[NDArray[np.float64]]:
    """Fit the method behind one result again, and yield its scores in the order of `_list_comparisons`."""
    output = next(point.job for sweep in case.sweeps for point in sweep.points if point.result == key)
    job = cast(Job[EvaluateSpec], Job.load(store, output))
    fit, point, features = next(
        (fit, point, features)
        for fit in job.spec.fits
        for point in fit.points
        for features, result_key in point.results.items()
        if result_key == key
    )
    for repeat, (fitted, _) in enumerate(fit_each_repeat(job, fit, build_job_model(job, point.recipe))):
        for block in load_probes(job, repeat, features).blocks():
            scores = block.answers_per_probe(fitted, fitted.predict_with_scores(block.features())).scores
            assert scores is not None
            yield np.nan_to_num(scores[:, np.argsort(fitted.classes)].ravel())
