"""The scores of a finished run, as files.

Those of pairs are in the cache. Those of identification, a probe by every person, are too many to keep for
every grid point, so the method is fitted again on the cached rows.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from fewface.config.params import ParamsFile
from fewface.datasets.readers.score_file import MAX_COMPARISONS
from fewface.errors import InputError, blamed_on, suggest
from fewface.evaluation.identification.case import Case, Grid, Sweep
from fewface.evaluation.splits.roles import Role
from fewface.evaluation.verification.case import PairSweep, standardised
from fewface.pipeline.job import Job
from fewface.pipeline.plan.planner import make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.specs import CaseSpec, EvaluateSpec, ReportSpec
from fewface.pipeline.steps.evaluate import fitted_on_each, questions
from fewface.pipeline.steps.report import study_of
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.fitting import model_of
from fewface.reporting.document import slug
from fewface.reporting.study import Data, Study
from fewface.reporting.tables.score_files import Comparisons, Template, write_scores


class Source(NamedTuple):
    """One method on one case. `make` gives its comparisons at a grid point, or at the settings chosen."""

    where: str
    protocol: str
    sweep: Grid
    make: Callable[[int | None], Comparisons]
    obstacle: str = ""


def export(
    file: ParamsFile,
    project: Project,
    out: Path,
    protocols: Collection[str],
    methods: Collection[str],
    every_point: bool,
) -> Iterator[str]:
    """Write the files, and say what was written and what could not be."""
    for names, known, kind in (
        (protocols, file.params.protocols, "protocol"),
        (methods, file.params.methods, "method"),
    ):
        for name in set(names) - known.keys():
            raise InputError(f"{file.path} has no {kind} {name!r}. {suggest(name, known)}")
    plan = make_plan(file, project, download=False)
    report, store = cast(Job[ReportSpec], plan.jobs[plan.report]), project.store
    spec = report.spec
    if not (
        store.manifest(plan.report).exists() and all(map(store.is_whole, spec.outputs("faces", "splits")))
    ):
        raise InputError(
            f"The results of {file.path} are missing or out of date. Run `fewface run {file.path}`."
        )
    for job in plan.jobs.values():
        job.save()  # with today's paths
    study = study_of(report)
    yield from (f"Left out, as it failed: {failure.what}." for failure in study.failures)
    taken: Counter[Path] = Counter()
    for source in _sources(study, spec, project):
        name = source.sweep.name
        if source.protocol not in (protocols or [source.protocol]) or name not in (methods or [name]):
            continue
        if source.obstacle:
            yield f"Left out: {name} on {source.where}. {source.obstacle}"
            continue
        points = list(enumerate(source.sweep.swept)) if every_point and source.sweep.swept[1:] else []
        for point, swept in [(None, {}), *points]:
            path = (
                out
                / (slug(source.where) or "scores")
                / (slug(name, *(f"{k}-{v}" for k, v in swept.items())) or "method")
            )
            taken[path] += 1
            with blamed_on(name), threadpool_limits(1):
                made = source.make(point)
            stem = path.name + f"_{taken[path]}" * (taken[path] > 1)
            yield f"{write_scores(made, path.parent, stem)}: {len(made.scores):,} scores"
    if not taken:
        raise InputError("There are no scores to export.")


def _sources(study: Study, spec: ReportSpec, project: Project) -> Iterator[Source]:
    for pairs in study.pair_cases:
        for own in pairs.sweeps.values():
            make = partial(_of_pairs, study.datasets[pairs.dataset], own)
            yield Source(f"{pairs.dataset}, {pairs.full_protocol}", pairs.protocol, own, make)
    for case, planned in zip(study.cases, spec.cases, strict=True):
        roles, person = (
            arrays.load(project.store.root / planned.split, name) for name in ("roles", "person")
        )
        n = sum(
            len(np.unique(person[role == Role.GALLERY])) * np.sum(case.probes.repeat == i)
            for i, role in enumerate(roles)
        )
        for sweep in case.sweeps.values():
            obstacle = f"Its {n:,} comparisons are over the limit of {MAX_COMPARISONS:,}." * bool(
                n > MAX_COMPARISONS
            )
            obstacle = "It scores only its answer, if any." if sweep.column("rank") is None else obstacle
            make = partial(_of_probes, study, project, case, planned, sweep)
            yield Source(
                f"{case.dataset}, {case.full_protocol}, gallery {case.gallery_size}",
                case.protocol,
                sweep,
                make,
                obstacle,
            )


def _of_pairs(data: Data, sweep: PairSweep, point: int | None) -> Comparisons:
    templates = [
        Template.of([record], found) for record, found in zip(data.listing.records, data.found, strict=True)
    ]
    scores = (sweep.headline if point is None else sweep.scored(point)).scores
    return Comparisons(templates, sweep.trials.photos, scores, sweep.trials.folds)


def _of_probes(
    study: Study, project: Project, case: Case, planned: CaseSpec, sweep: Sweep, point: int | None
) -> Comparisons:
    probes, records = case.probes, study.datasets[case.dataset].listing.records
    roles, person = (arrays.load(project.store.root / planned.split, name) for name in ("roles", "person"))
    if len(person) > len(records):
        records += study.datasets[str(planned.protocol.distractors)].listing.records
    prefixes = [f"split {n + 1}/" * (len(roles) > 1) for n in range(len(roles))]
    templates = [
        Template.of([records[i] for i in pool], found, prefixes[repeat])
        for pool, found, repeat in zip(probes.pool, probes.found, probes.repeat, strict=True)
    ]
    parts, who = [], list(probes.person)
    for repeat, role in enumerate(roles):
        photos = np.flatnonzero(role == Role.GALLERY)
        people = np.unique(person[photos])
        references = len(templates) + np.arange(len(people))
        templates += [
            Template.of([records[i] for i in photos[person[photos] == p]], True, prefixes[repeat])
            for p in people
        ]
        who += list(people)
        parts.append(
            np.stack(np.meshgrid(references, np.flatnonzero(probes.repeat == repeat)), axis=2).reshape(-1, 2)
        )
    sides = np.concatenate(parts)
    impostor = np.not_equal(*np.array(who)[sides].T)
    choice = (sweep.closed.choice if point is None else np.full(len(probes.image), point))[sides[:, 1]]
    scores, chosen = np.empty(len(sides)), np.unique(choice)
    for own in chosen:
        found = np.concatenate(list(_scores_again(project, planned, sweep.keys[own])))
        found[~probes.found[sides[:, 1]]] = np.nan
        scores[choice == own] = (standardised(found, found[impostor]) if len(chosen) > 1 else found)[
            choice == own
        ]
    return Comparisons(templates, sides, scores)


def _scores_again(project: Project, planned: CaseSpec, key: str) -> Iterator[NDArray[np.float64]]:
    """For one result, each probe's scores of the people in order."""
    output = next(point.job for sweep in planned.sweeps for point in sweep.points if point.result == key)
    job = cast(Job[EvaluateSpec], Job.load(project.store, output.partition("/")[2]))
    spec = job.spec
    fit, trial, rows = next(
        (fit, trial, rows)
        for fit in spec.fits
        for trial in fit.trials
        for rows, own in trial.results.items()
        if own == key
    )
    for repeat, (fitted, _) in enumerate(fitted_on_each(job, fit, model_of(job, trial.recipe))):
        for block in questions(job, repeat, rows).blocks():
            scores = block.joined(fitted, fitted.ask(block.features())).scores
            assert scores is not None
            yield np.nan_to_num(scores[:, np.argsort(fitted.classes)].ravel())
