"""Removing cached work that no params file needs, and with it every trace of photos that are gone."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fewface.config.params import ParamsFile
from fewface.datasets.catalog import list_dataset
from fewface.errors import InputError
from fewface.files.gitignore import is_ours
from fewface.pipeline.cache.store import KEY_PATTERN, Store
from fewface.pipeline.job import Job
from fewface.pipeline.plan.planner import make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.report_folder import MAIN, PRIVATE, claim_on, reports
from fewface.pipeline.specs import SPECS, CropSpec, FeaturesSpec, FetchSpec, Output, ReportSpec, Spec

AREAS = {*SPECS, "results", "jobs", "logs", "tmp", "photos", "checks", "params"}


@dataclass
class Needed:
    """The jobs to keep, the params files that need them, and what the user should know."""

    jobs: dict[Output, Job[Spec]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def needed(project: Project, named: list[Path]) -> Needed:
    """By the named files, ./params.yaml if it is fewface's, and the files that have been run here."""
    store, found = project.store, Needed()
    last = {path: report for path, report in store.remembered_params() if path.is_file()}
    for path in {path.resolve(): path for path in [Path(MAIN), *named, *last]}.values():
        try:
            jobs = make_plan(ParamsFile(path), project, download=False).jobs
        except InputError as error:
            if path in last:
                jobs = _of_photos_still_there(store, last[path])
                found.notes.append(
                    f"{path} cannot run as it is, so only its last run's work on unchanged datasets stays."
                )
            elif path in named:
                raise InputError(
                    f"Nothing was removed, since it is unclear what {path} needs.\n{error}"
                ) from None
            else:
                continue
        found.jobs |= jobs
        found.files += [path] * bool(jobs)
    return found


def _of_photos_still_there(store: Store, report: Output) -> dict[Output, Job[Spec]]:
    """The jobs that led to a report, less all that rest on a dataset which has changed or gone."""
    kept: dict[Output, Job[Spec] | None] = {}

    def visit(output: Output) -> bool:
        if output not in kept:
            kept[output] = None
            with suppress(OSError, ValueError, KeyError):
                job = Job.load(store, output.partition("/")[2])
                upstream = [visit(other) for other in job.spec.outputs()]
                if all(upstream) and (not isinstance(job.spec, FetchSpec) or _is_unchanged(job.spec, store)):
                    kept[output] = job
        return kept[output] is not None

    visit(report)
    return {output: job for output, job in kept.items() if job}


def _is_unchanged(spec: FetchSpec, store: Store) -> bool:
    then = spec.listing
    if then.builtin:
        return True
    now = list_dataset(str(then.location), Path(), store.sources, pattern=spec.pattern)
    return (now.records, now.notes) == (then.records, then.notes)


def unused(store: Store, keep: Needed) -> Iterator[Path]:
    """All that can go, in the order to remove it."""
    specs = [job.spec for job in keep.jobs.values()]
    yield from _outdated_pages(store, [job for job in keep.jobs.values() if isinstance(job.spec, ReportSpec)])
    caches = {store.root / spec.cache for spec in specs if isinstance(spec, CropSpec | FeaturesSpec)}
    keys = {job.key for job in keep.jobs.values()} | {key for spec in specs for key in spec.result_keys()}
    keys |= {path.name for path in [*caches, *map(store.params_note, keep.files)]}
    for area in sorted(store.root.glob("*/")):
        if area.name not in ("traces", "locks") and (area.name in AREAS or is_ours(area)):
            for path in sorted(area.iterdir()):
                ours = re.match(rf"\.?({KEY_PATTERN})(\.|$)", path.name)
                if ours and (ours[1] not in keys or path.suffix == ".tmp" or area.name == "logs"):
                    yield path
    photos = {
        record.sha256 for spec in specs if isinstance(spec, FetchSpec) for record in spec.listing.records
    }
    for cache in caches:
        yield from (
            path for path in cache.rglob("*") if path.is_file() and path.name.partition(".")[0] not in photos
        )
    yield from store.root.glob("sources/memo/*.json*")  # the names and hashes of files
    yield from store.root.glob("sources/memo/.*.tmp")
    logs = (path for name in ("log", "slurm_logs") for path in Path(".snakemake", name).rglob("*.log"))
    yield from (log for log in logs if b"-m fewface." in log.read_bytes())  # which may quote a job's errors
    # Last, since without its trace a result that is still there could be taken for current.
    traces = {store.root / trace for spec in specs for trace in spec.traces()}
    yield from (trace for trace in store.root.glob("traces/*/*") if trace not in traces)


def _outdated_pages(store: Store, current: list[Job[Spec]]) -> Iterator[Path]:
    """The private files, which alone show faces and names, of reports that no params file would give now."""
    for folder in reports():
        claim = claim_on(folder)
        for name in sorted(claim.files if claim else ()):
            if name.startswith(f"{PRIVATE}/") and (page := folder / name).is_file():
                copies = (store.root / job.output / "files" / name for job in current)
                if not any(copy.is_file() and copy.read_bytes() == page.read_bytes() for copy in copies):
                    yield page


def size_of(path: Path) -> int:
    return sum(file.lstat().st_size for file in [path, *path.rglob("*")] if not file.is_dir())


def delete(path: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
