"""Rule `report`: gather the results that the plan names into a study, and write its report."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewface.config.selected import SELECTED_YAML, render_selected_yaml
from fewface.datasets.listing.records import Note
from fewface.datasets.readers.pair_file import is_official_pair_list
from fewface.detectors.catalog import DEFAULT_DETECTOR
from fewface.evaluation.identification.case import Case, Deployment
from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.evaluation.verification.pairs import VerificationPairs, assign_pair_folds
from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.store import PARTIAL, key_of
from fewface.pipeline.job import Job
from fewface.pipeline.publishing.report_folder import PRIVATE
from fewface.pipeline.specs import CaseSpec, CropSpec, DatasetSpec, PairCaseSpec, ReportSpec
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.cases import FailureCounts, load_case, load_grid, reason_for_failure
from fewface.pipeline.tracking.outcome import ReportOutcome
from fewface.pipeline.tracking.run_tree import build_run_tree
from fewface.reporting.section_registry import find_section_writers
from fewface.reporting.study import FailedResults, Study, StudyDataset
from fewface.reporting.tables.formats import printable
from fewface.reporting.terminal import terminal_summary
from fewface.reporting.writer import write_report
from fewface.text import format_count


def run(job: Job[ReportSpec], out: Path) -> None:
    """Write the report into ``out/files``, and beside it the `ReportOutcome` for rule `all`."""
    study = build_study(job)
    folder = out / "files"
    extra_files = {}
    if study.selection:
        extra_files[SELECTED_YAML] = render_selected_yaml(json.loads(job.spec.template), study.selection)
    written = write_report(study, folder, find_section_writers("fewface.studies"), extra_files)
    files = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    public_files = [file.as_posix() for file in files if file.parts[0] != PRIVATE]
    _write_captions(out / "captions", public_files, written.captions)
    tables = []
    if study.cases:
        tables.append("results.csv")
    if study.pair_cases:
        tables.append("verification.csv")
    ReportOutcome(
        execution=build_run_tree(study, written, public_files, job.key),
        failures=list(map(str, study.failures)),
        summary=terminal_summary(study, written.finding),
        tables=tables,
    ).save(out)
    if study.failures or not all(map(job.store.is_complete, job.spec.label_checks)):
        (out / PARTIAL).touch()


def _write_captions(folder: Path, files: list[str], captions: dict[str, str]) -> None:
    """Write the caption of each plot and table as reStructuredText, for ``snakemake --report``."""
    for name in files:
        if name.startswith(("plots/", "tables/")) and name.endswith((".png", ".csv")):
            text = " ".join(printable(captions.get(name, "")).split())
            write_if_changed(folder / f"{name}.rst", re.sub(r"[^\w\s]|_", r"\\\g<0>", text) + "\n")


def build_study(job: Job[ReportSpec]) -> Study:
    """Return the study of a report job, from the results in the cache. Missing ones are its failures."""
    spec = job.spec
    datasets = {name: _load_dataset(job, name, dataset) for name, dataset in spec.datasets.items()}
    counts: FailureCounts = Counter()
    cases = [_load_case_with_deployments(job, case, datasets[case.dataset], counts) for case in spec.cases]
    pair_cases = [_load_pair_case(job, case, datasets[case.dataset], counts) for case in spec.pair_cases]
    failures = [
        FailedResults(
            printable(f"{method} on {dataset}, {format_count(count, 'result', 'results')}"), printable(reason)
        )
        for (method, dataset, reason), count in counts.items()
    ]
    return Study(
        title=spec.settings.title,
        paper=spec.settings.paper,
        seed=spec.seed,
        versions=spec.versions,
        datasets=datasets,
        cases=cases,
        not_run=spec.not_run,
        failures=failures,
        names=spec.settings.names,
        pair_cases=pair_cases,
    )


def _load_dataset(job: Job[ReportSpec], name: str, spec: DatasetSpec) -> StudyDataset:
    faces = job.path(spec.faces)
    crop_spec = Job.load(job.store, spec.faces).spec
    assert isinstance(crop_spec, CropSpec)
    label_notes = []
    if spec.label_check and job.store.is_complete(spec.label_check):
        notes_json = str(arrays.load(job.path(spec.label_check), "notes"))
        label_notes = [Note(**fields) for fields in json.loads(notes_json)]
    return StudyDataset(
        spec.listing,
        faces=arrays.DiskArray(faces.absolute(), "images") if spec.listing.has_pictures else None,
        face_found=arrays.load(faces, "has_face"),
        first_copy=arrays.load(faces, "first_copy"),
        alignment_note=str(arrays.load(faces, "alignment_note")),
        inputs=[point.input for point in job.spec.points(name)],
        used_embedded_detector=str(arrays.load(faces, "crop")) == "detect"
        and crop_spec.detector == DEFAULT_DETECTOR,
        label_error_notes=label_notes,
    )


def _tag_masks(data: StudyDataset) -> dict[str, NDArray[np.bool_]]:
    """Return a mask of the photos with each tag. The subset "all" exists already, so that tag is renamed."""
    records = data.listing.records
    masks = {}
    for tag in sorted({tag for record in records for tag in record.tags}):
        masks["tag all" if tag == "all" else tag] = np.array([tag in record.tags for record in records])
    return masks


def _load_case_with_deployments(
    job: Job[ReportSpec], spec: CaseSpec, data: StudyDataset, failures: FailureCounts
) -> Case:
    subsets = _tag_masks(data)
    if job.spec.settings.halves:
        subsets |= {"development-half": data.person % 2 == 0, "other-half": data.person % 2 == 1}
    case = load_case(job.store, spec, job.spec.seed, subsets, failures)
    deployed = {}
    for method, output in spec.deployments.items():
        if any(method == failed_method for failed_method, _, _ in failures):
            continue  # A failed sweep stops the deploy job too, and is counted already.
        if not job.store.has_result(key_of(output)):
            failures[f"a gallery of {method}", spec.dataset, reason_for_failure(job.store, output)] += 1
            continue
        with np.load(job.store.result_file(key_of(output))) as result:
            if "answer" in result:
                point = case.sweeps[method].swept.index(json.loads(str(result["setting"])))
                answer = result["answer"][spec.protocol.occlusion_levels.index(spec.occlusion)]
                answer = np.where(case.probes.has_face, answer, -1)
                deployed[method] = Deployment(point, answer, result["threshold"])
    return replace(case, deployed=deployed, prefers_deployed=job.spec.settings.rank_by == "deployed_tpir")


def _load_pair_case(
    job: Job[ReportSpec], spec: PairCaseSpec, data: StudyDataset, failures: FailureCounts
) -> PairCase:
    pairs, fold, galleries = arrays.load_each(job.path(spec.split), "pairs", "fold", "galleries")
    people = data.person[pairs]
    tags = {tag: mask[pairs] for tag, mask in _tag_masks(data).items() if mask[pairs].any()}
    folds = assign_pair_folds(people, fold, job.spec.seed)
    trials = VerificationPairs(
        pairs, people, ~data.face_found[pairs], folds, tags, spec.protocol.tagged == "both"
    )
    grids = (load_grid(job.store, sweep, spec.dataset, failures) for sweep in spec.sweeps)
    return PairCase(
        dataset=spec.dataset,
        protocol=spec.protocol_name,
        sweeps={grid.name: PairSweep(**vars(grid), pairs=trials) for grid in grids if grid.results},
        stated_fars=spec.protocol.false_accept_rates or [],
        occlusion=spec.occlusion,
        background_people=galleries.shape[1] - 1,
        timed=spec.protocol.timed,
        official=is_official_pair_list(np.column_stack([pairs, fold]).tolist(), data.listing),
    )
