"""Gather the results that the plan names, and write the report."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing import Note
from fewface.datasets.pair_file import is_official
from fewface.detectors.catalog import EMBEDDED
from fewface.evaluation.case import Case, Grid, Sweep
from fewface.evaluation.pair_case import PairCase, PairSweep
from fewface.evaluation.probes import Probes
from fewface.evaluation.trials import Trials, folds_of
from fewface.pipeline.job import Job
from fewface.pipeline.outcome import Outcome
from fewface.pipeline.report_folder import PRIVATE
from fewface.pipeline.runs import execution
from fewface.pipeline.specs import CaseSpec, Crop, PairCaseSpec, PointSpec, Report, SweepSpec
from fewface.pipeline.steps import arrays
from fewface.pipeline.store import PARTIAL, Store, digest
from fewface.pipeline.tracing import content_of
from fewface.reporting.formats import printable
from fewface.reporting.parts import parts_in
from fewface.reporting.study import Data, Failure, Study
from fewface.reporting.terminal import summary
from fewface.reporting.writer import write_report

Failures = Counter[tuple[str, str, str]]  # grid points, by method, dataset and reason


def run(job: Job[Report], out: Path) -> None:
    study = study_of(job)
    written = write_report(study, out / "files", parts_in("fewface.studies"))
    names = (path.relative_to(out / "files") for path in sorted((out / "files").rglob("*")) if path.is_file())
    public = [name.as_posix() for name in names if name.parts[0] != PRIVATE]
    tree, failures = execution(study, written, public, job.key), list(map(str, study.failures))
    tables = ["results.csv"] * bool(study.cases) + ["verification.csv"] * bool(study.pair_cases)
    said = summary(study, written.finding)
    Outcome(summary=said, tables=tables, failures=failures, execution=tree).save(out)
    if study.failures or not all(map(job.store.is_whole, job.spec.mixups)):
        (out / PARTIAL).touch()


def study_of(job: Job[Report]) -> Study:
    spec = job.spec
    datasets = {name: _data(job, name) for name in spec.datasets}
    failed: Failures = Counter()
    cases = [_case(job, case, datasets[case.dataset], failed) for case in spec.cases]
    pairs = [_pair_case(job, case, datasets[case.dataset], failed) for case in spec.pair_cases]
    failures = [
        Failure(printable(f"{method} on {dataset}, {n} result{'s' * (n > 1)}"), printable(reason))
        for (method, dataset, reason), n in failed.items()
    ]
    title, paper, names = spec.settings.title, spec.settings.paper, spec.settings.names
    return Study(
        title, paper, spec.seed, spec.versions, datasets, cases, spec.not_run, failures, names, pairs
    )


def _data(job: Job[Report], name: str) -> Data:
    listing, faces = job.spec.datasets[name].listing, job.path(job.spec.datasets[name].faces)
    crop = Job.load(job.store, job.spec.datasets[name].faces.partition("/")[2]).spec
    assert isinstance(crop, Crop)
    checked, doubts = job.spec.datasets[name].mixups, []
    if checked and job.store.is_whole(checked):
        doubts = [Note(**note) for note in json.loads(str(arrays.load(job.path(checked), "notes")))]
    return Data(
        listing,
        faces=arrays.OnDisk(faces.absolute(), "images") if listing.has_pictures else None,
        found=arrays.load(faces, "found"),
        picture=arrays.load(faces, "picture"),
        framing=str(arrays.load(faces, "why")),
        inputs=[point.input for point in job.spec.points(name)],
        found_by_fewface=str(arrays.load(faces, "crop")) == "detect" and crop.detector == EMBEDDED,
        doubts=doubts,
    )


def _tagged(data: Data) -> dict[str, NDArray[np.bool_]]:
    records = data.listing.records
    tags = sorted({tag for record in records for tag in record.tags})
    return {"tag all" if tag == "all" else tag: np.array([tag in r.tags for r in records]) for tag in tags}


def _case(job: Job[Report], case: CaseSpec, data: Data, failed: Failures) -> Case:
    roles = arrays.load(job.path(case.split), "roles")[:, : len(data.found)]  # less another set's distractors
    seed = job.spec.seed
    probes = Probes.of(roles, data.person, data.found, seed)
    subsets = {"all": np.ones(len(data.found), bool)} | _tagged(data)
    if job.spec.settings.halves:
        subsets |= {"development-half": data.person % 2 == 0, "other-half": data.person % 2 == 1}
    among = {name: images[probes.pool].all(axis=1) & probes.known for name, images in subsets.items()}
    grids = (_grid(job.store, sweep, case.dataset, failed) for sweep in case.sweeps)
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


def _pair_case(job: Job[Report], case: PairCaseSpec, data: Data, failed: Failures) -> PairCase:
    pairs, fold, galleries = (arrays.load(job.path(case.split), n) for n in ("pairs", "fold", "galleries"))
    people = data.person[pairs]
    tags = {tag: photos[pairs] for tag, photos in _tagged(data).items() if photos[pairs].any()}
    folds = folds_of(people, fold, job.spec.seed)
    trials = Trials(pairs, people, ~data.found[pairs], folds, tags, case.protocol.tagged == "both")
    grids = (_grid(job.store, sweep, case.dataset, failed) for sweep in case.sweeps)
    return PairCase(
        dataset=case.dataset,
        protocol=case.protocol_name,
        sweeps={grid.name: PairSweep(**vars(grid), trials=trials) for grid in grids if grid.results},
        stated_rates=case.protocol.false_accept_rates or [],
        cover=case.cover,
        cohort=galleries.shape[1] - 1,
        timed=case.protocol.timed,
        official=is_official(np.column_stack([pairs, fold]).tolist(), data.listing),
    )


def _grid(store: Store, sweep: SweepSpec, dataset: str, failed: Failures) -> Grid:
    points, results = [], []
    for point in sweep.points:
        if store.has_result(point.result):
            points.append(point)
            with np.load(store.result(point.result)) as stored:
                results.append(dict(stored))
        else:
            failed[sweep.name, dataset, _reason(store, point)[:500]] += 1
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


def _reason(store: Store, point: PointSpec) -> str:
    """Why a result is missing: what its method said, or else the nearest job that failed."""
    keys = [point.result, point.job.partition("/")[2]]
    for key in keys:
        if store.failure(key).is_file():
            return store.failure(key).read_text(encoding="utf-8")
        if key != point.result:
            keys += [output.partition("/")[2] for output in Job.load(store, key).spec.outputs()]
    return "its job ended without a result"
