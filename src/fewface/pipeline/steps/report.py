"""Gather the results that the plan names, and write the report."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.config.selected import SELECTED, selected_yaml
from fewface.datasets.listing.records import Note
from fewface.datasets.readers.pair_file import is_official
from fewface.detectors.catalog import EMBEDDED
from fewface.evaluation.final_selection import selected_settings
from fewface.evaluation.identification.case import Case, Deployment
from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.evaluation.verification.pairs import Trials, folds_of
from fewface.pipeline.cache.store import PARTIAL
from fewface.pipeline.job import Job
from fewface.pipeline.publishing.report_folder import PRIVATE
from fewface.pipeline.specs import CaseSpec, CropSpec, PairCaseSpec, ReportSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.cases import Failures, load_case, load_grid, reason_for_failure
from fewface.pipeline.tracking.outcome import Outcome
from fewface.pipeline.tracking.run_tree import execution
from fewface.reporting.section_registry import parts_in
from fewface.reporting.study import Data, Failure, Study
from fewface.reporting.tables.formats import printable
from fewface.reporting.terminal import summary
from fewface.reporting.writer import write_report


def run(job: Job[ReportSpec], out: Path) -> None:
    study = study_of(job)
    selection = selected_settings(study.cases, study.pair_cases)
    selected = {SELECTED: selected_yaml(json.loads(job.spec.template), selection)} if selection else {}
    written = write_report(study, out / "files", parts_in("fewface.studies"), selected)
    names = (path.relative_to(out / "files") for path in sorted((out / "files").rglob("*")) if path.is_file())
    public = [name.as_posix() for name in names if name.parts[0] != PRIVATE]
    tree, failures = execution(study, written, public, job.key), list(map(str, study.failures))
    tables = ["results.csv"] * bool(study.cases) + ["verification.csv"] * bool(study.pair_cases)
    said = summary(study, written.finding)
    Outcome(summary=said, tables=tables, failures=failures, execution=tree).save(out)
    if study.failures or not all(map(job.store.is_whole, job.spec.mixups)):
        (out / PARTIAL).touch()


def study_of(job: Job[ReportSpec]) -> Study:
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


def _data(job: Job[ReportSpec], name: str) -> Data:
    listing, faces = job.spec.datasets[name].listing, job.path(job.spec.datasets[name].faces)
    crop = Job.load(job.store, job.spec.datasets[name].faces.partition("/")[2]).spec
    assert isinstance(crop, CropSpec)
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


def _case(job: Job[ReportSpec], spec: CaseSpec, data: Data, failed: Failures) -> Case:
    subsets = _tagged(data)
    if job.spec.settings.halves:
        subsets |= {"development-half": data.person % 2 == 0, "other-half": data.person % 2 == 1}
    case, deployed = load_case(job.store, spec, job.spec.seed, subsets, failed), {}
    for method, output in spec.deployments.items():
        if not job.store.is_whole(output):
            if all(method != failing for failing, *_ in failed):  # A failed sweep stops this job too.
                failed[f"a gallery of {method}", spec.dataset, reason_for_failure(job.store, output)] += 1
        elif "answer.npy" in job.store.files(output) and all(method != name for name, *_ in failed):
            setting, answers, thresholds = (
                arrays.load(job.path(output), n) for n in ("setting", "answer", "threshold")
            )
            point = case.sweeps[method].swept.index(json.loads(str(setting)))
            answer = answers[spec.protocol.covers.index(spec.cover)]
            deployed[method] = Deployment(point, np.where(case.probes.found, answer, -1), thresholds)
    return replace(case, deployed=deployed, prefers_deployed=job.spec.settings.rank_by == "deployed_tpir")


def _pair_case(job: Job[ReportSpec], case: PairCaseSpec, data: Data, failed: Failures) -> PairCase:
    pairs, fold, galleries = (arrays.load(job.path(case.split), n) for n in ("pairs", "fold", "galleries"))
    people = data.person[pairs]
    tags = {tag: photos[pairs] for tag, photos in _tagged(data).items() if photos[pairs].any()}
    folds = folds_of(people, fold, job.spec.seed)
    trials = Trials(pairs, people, ~data.found[pairs], folds, tags, case.protocol.tagged == "both")
    grids = (load_grid(job.store, sweep, case.dataset, failed) for sweep in case.sweeps)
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
