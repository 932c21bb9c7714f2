"""``fewface clean``: removing cached work that no params file needs, and all remains of deleted photos."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fewface.config.params import ParamsFile
from fewface.datasets.catalog import list_dataset
from fewface.errors import InputError
from fewface.files.gitignore import is_ignored_folder
from fewface.pipeline.cache.store import JOB_KEY_LENGTH, JOB_KEY_PATTERN, KEY_LENGTH, Store
from fewface.pipeline.job import Job
from fewface.pipeline.plan.planner import make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.report_folder import MAIN_PARAMS, PRIVATE, read_claim, report_folders
from fewface.pipeline.specs import SPECS, CropSpec, FeaturesSpec, FetchSpec, Output, ReportSpec, Spec

# The top-level folders of the cache whose entries are named by keys.
_AREAS = {*SPECS, "results", "jobs", "logs", "tmp", "photos", "checks", "memos", "params"}
_ENTRY = rf"\.?([0-9a-f]{{{KEY_LENGTH}}}|[0-9a-f]{{{JOB_KEY_LENGTH}}}(?=\.))(\.|$)"


@dataclass
class NeededWork:
    """The jobs to keep, the params files that need them, and notes for the user."""

    jobs: dict[Output, Job[Spec]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_needed_work(project: Project, named_files: list[Path]) -> NeededWork:
    """Return the work needed by the named params files, ./params.yaml, and those that have been run here.

    A file that cannot be planned keeps what is still valid of its last run. If it was never run, it is an
    error when named, and is otherwise skipped, since ./params.yaml may belong to another tool.
    """
    work = NeededWork()
    last_reports = {path: report for path, report in project.store.last_runs() if path.is_file()}
    distinct_files = {path.resolve(): path for path in [Path(MAIN_PARAMS), *named_files, *last_reports]}
    for path in distinct_files.values():
        try:
            jobs = make_plan(ParamsFile(path), project, download=False).jobs
        except InputError as error:
            if path in last_reports:
                jobs = _jobs_on_unchanged_datasets(project, last_reports[path])
                work.notes.append(
                    f"{path} cannot run as it is, so only its last run's work on unchanged datasets stays."
                )
            elif path in named_files:
                raise InputError(
                    f"Nothing was removed, since it is unclear what {path} needs.\n{error}"
                ) from None
            else:
                continue
        if jobs:
            work.jobs |= jobs
            work.files.append(path)
    return work


def _jobs_on_unchanged_datasets(project: Project, report: Output) -> dict[Output, Job[Spec]]:
    """Return the jobs that led to a report, except those that depend on a changed or deleted dataset."""
    visited: set[Output] = set()
    kept: dict[Output, Job[Spec]] = {}

    def visit(output: Output) -> bool:
        if output not in visited:
            visited.add(output)
            # The job's file may be missing, damaged, or written by another version of fewface.
            with suppress(OSError, ValueError, KeyError, TypeError):
                job = Job.load(project.store, output)
                inputs_kept = [visit(upstream) for upstream in job.spec.upstream_outputs()]
                if all(inputs_kept) and (
                    not isinstance(job.spec, FetchSpec) or _is_unchanged(job.spec, project)
                ):
                    kept[output] = job
        return output in kept

    visit(report)
    return kept


def _is_unchanged(spec: FetchSpec, project: Project) -> bool:
    """Return whether a dataset still holds what a fetch job listed."""
    old = spec.listing
    if old.builtin:
        return True
    new = list_dataset(
        str(old.location), Path(), project.store.sources, pattern=spec.pattern, memos=project.listing_memos()
    )
    return (new.records, new.notes) == (old.records, old.notes)


def removable_paths(store: Store, work: NeededWork) -> Iterator[Path]:
    """Yield every file and folder that can be removed, in the order in which to remove them."""
    specs = [job.spec for job in work.jobs.values()]
    photo_caches = {store.root / spec.cache for spec in specs if isinstance(spec, CropSpec | FeaturesSpec)}
    keys = {key for job in work.jobs.values() for key in job.result_keys()}
    keys |= {path.stem for path in [*photo_caches, *map(store.last_run_file, work.files)]}
    keys |= {store.job_file(output).stem for output in work.jobs}

    yield from _outdated_private_files(store, work)
    # This includes the memos of all versions of the code, the current one too, since they name photos.
    yield from _unneeded_entries(store, keys)
    outputs = {store.root / output for output in work.jobs}
    for area in (*SPECS, "logs"):
        yield from _unneeded_outputs(store.root / area, outputs)
    yield from _entries_of_deleted_photos(photo_caches, specs)
    # Earlier releases kept their memos here.
    yield from store.root.glob("sources/memo/*.json*")
    yield from store.root.glob("sources/memo/.*.tmp")
    yield from _snakemake_logs()
    # Traces go last, since a result that outlived its trace could be mistaken for a current one.
    traces = {store.root / trace for spec in specs for trace in spec.traces()}
    yield from (trace for trace in store.root.glob("traces/*/*") if trace not in traces)
    yield from filter(Path.exists, [store.lock_file("context")])


def _outdated_private_files(store: Store, work: NeededWork) -> Iterator[Path]:
    """Yield the published files that show faces and names, unless a needed report job has the same file."""
    report_jobs = [job for job in work.jobs.values() if isinstance(job.spec, ReportSpec)]
    for folder in report_folders():
        claim = read_claim(folder)
        for name in sorted(claim.files if claim else ()):
            published = folder / name
            if name.startswith(f"{PRIVATE}/") and published.is_file():
                copies = (store.root / job.output / "files" / name for job in report_jobs)
                if not any(copy.is_file() and copy.read_bytes() == published.read_bytes() for copy in copies):
                    yield published


def _unneeded_entries(store: Store, keys: set[str]) -> Iterator[Path]:
    """Yield the cache's entries whose key is not among `keys`, and all of its logs and temporary files."""
    for area in sorted(store.root.glob("*/")):
        if area.name not in ("traces", "locks") and (area.name in _AREAS or is_ignored_folder(area)):
            for path in sorted(area.iterdir()):
                match = re.match(_ENTRY, path.name)  # Any other name is the user's, or leads to outputs.
                if match and (match[1] not in keys or path.suffix == ".tmp" or area.name == "logs"):
                    yield path


def _unneeded_outputs(folder: Path, needed: set[Path]) -> Iterator[Path]:
    """Yield the jobs' outputs and logs under a folder, other than the `needed` ones."""
    for path in sorted(folder.glob("*")):
        if re.search(rf"-{JOB_KEY_PATTERN}(\.log)?$", path.name):
            if path not in needed and not any(path in output.parents for output in needed):
                yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _unneeded_outputs(path, needed)


def _entries_of_deleted_photos(photo_caches: set[Path], specs: list[Spec]) -> Iterator[Path]:
    """Yield the cached crops and feature vectors of the photos that no dataset in `specs` lists."""
    listings = [spec.listing for spec in specs if isinstance(spec, FetchSpec)]
    hashes = {record.sha256 for listing in listings for record in listing.records}
    for cache in photo_caches:
        for path in cache.rglob("*"):
            if path.is_file() and path.name.partition(".")[0] not in hashes:
                yield path


def _snakemake_logs() -> Iterator[Path]:
    """Yield Snakemake's logs that mention one of fewface's jobs, since a job's error may name a photo."""
    for folder in ("log", "slurm_logs"):
        for log in Path(".snakemake", folder).rglob("*.log"):
            if b"-m fewface." in log.read_bytes():
                yield log


def size_in_bytes(path: Path) -> int:
    """Return the size in bytes of a file, or of all the files in a folder."""
    return sum(file.lstat().st_size for file in [path, *path.rglob("*")] if not file.is_dir())


def delete(path: Path) -> None:
    """Remove a file, link or folder, if it still exists."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
