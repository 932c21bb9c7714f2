"""Rule `archive`: pack a run's results into ``data/results.zip``, which DVC carries to other clones.

The archive holds each grid point's answers and scores, in which people and photos are numbers, the tree of
MLflow runs, and the traces that the results of a user's code need. It holds no face, feature or name.
"""

import json
import re
import sys
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from fewface.errors import InputError
from fewface.files.atomic import atomic_write, write_if_changed
from fewface.files.gitignore import ignore_in_git
from fewface.pipeline.cache.store import Store
from fewface.pipeline.cache.tracing.dependencies import PATH_KINDS, Dependency, StateReader
from fewface.pipeline.cache.tracing.traces import add_record, load_trace
from fewface.pipeline.execution.run_index import RunIndex
from fewface.pipeline.job import Job
from fewface.pipeline.project import Project
from fewface.pipeline.specs import FetchSpec
from fewface.pipeline.tracking.outcome import ReportOutcome, TrackedRun

ARCHIVE = Path("data/results.zip")
_RUNS = "runs.json"
_TRACE = re.compile(r"(traces/[0-9a-f]+/[0-9a-f]+)\.json")


def write_archive(project: Project) -> None:
    """Write the archive of the current run. The same results always give the same bytes."""
    store = project.store
    index = RunIndex.load(store)
    jobs = [Job.load(store, output) for output in dict(index.names)]
    listings = [job.spec.listing for job in jobs if isinstance(job.spec, FetchSpec)]
    people = {record.person for listing in listings if not listing.builtin for record in listing.records}
    members = {_RUNS: ReportOutcome.load(store.root / index.report).execution.model_dump_json().encode()}
    for trace in sorted({trace for job in jobs for trace in job.spec.traces()}):
        dependencies = load_trace(store.root / trace)
        if obstacle := next((item for item in dependencies if not _can_share(item, people)), None):
            name = obstacle.name or "the whole environment"
            print(f"Note: your code depends on {name}, so other clones will run it again.", file=sys.stderr)
        else:
            portable = {
                (kind, name, None if kind == "module" else state) for kind, name, state, *_ in dependencies
            }
            members[f"{trace}.json"] = json.dumps(sorted(portable, key=str)).encode()
    ARCHIVE.parent.mkdir(exist_ok=True)
    ignore_in_git(ARCHIVE.parent, ARCHIVE.name)
    with atomic_write(ARCHIVE) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        for key in sorted({key for job in jobs for key in job.result_keys()}):
            archive.writestr(zipfile.ZipInfo(f"results/{key}.npz"), store.result_file(key).read_bytes())


def _can_share(dependency: Dependency, people: Collection[str]) -> bool:
    """Return whether a dependency tells nothing of this machine, of a secret or of a person."""
    if dependency.kind == "module":
        return True
    if dependency.kind not in PATH_KINDS:
        return dependency.state is None
    in_project = Path(dependency.absolute or dependency.name).resolve().is_relative_to(Path.cwd())
    return in_project and not any(_words(person) in _words(dependency.name) for person in people)


def _words(text: str) -> str:
    """Return a text's words and numbers in lower case, with a space before and after each."""
    return " ".join(["", *re.findall(r"[^\W\d_]+|\d+", text.casefold()), ""])


@contextmanager
def _open_archive() -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(ARCHIVE) as archive:
            yield archive
    except zipfile.BadZipFile:
        raise InputError(f"{ARCHIVE} is damaged. Delete it, or run `dvc checkout --force`.") from None


def restore_traces(store: Store) -> None:
    """Copy the archive's traces that the cache lacks. Installed modules count as they are on this machine."""
    if not ARCHIVE.is_file():
        return
    with _open_archive() as archive:
        for match in filter(None, map(_TRACE.fullmatch, archive.namelist())):
            if not (store.root / match[1]).exists():
                store.make_area("traces")
                store.make_area("memos")
                reader = StateReader(store, Path.cwd(), {}, [])
                shared = [Dependency(*fields) for fields in json.loads(archive.read(match[0]))]
                record = [reader.read(*item[:2]) if item.kind == "module" else item for item in shared]
                add_record(store.root / match[1], record)


def restore_results(store: Store, keys: Iterable[str]) -> int:
    """Copy the archive's results with these keys into the cache, unless it has them. Return their number."""
    if not ARCHIVE.is_file():
        return 0
    with _open_archive() as archive:
        members = {PurePosixPath(name).stem: name for name in archive.namelist()}
        restored = [key for key in keys if key in members and not store.has_result(key)]
        store.make_area("results")
        for key in restored:
            write_if_changed(store.result_file(key), archive.read(members[key]))
    return len(restored)


def archived_execution() -> TrackedRun:
    """Return the archive's tree of MLflow runs."""
    if not ARCHIVE.is_file():
        raise InputError(f"There is no {ARCHIVE}. Run `dvc pull` or `dvc repro` first.")
    with _open_archive() as archive:
        return TrackedRun.model_validate_json(archive.read(_RUNS))


if __name__ == "__main__":
    write_archive(Project.here())
