"""The Snakefile's interface to fewface: it makes the plan, and turns it into paths and commands."""

import os
import shutil
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fewface.config.params import ParamsFile
from fewface.datasets.listing.records import Listing
from fewface.errors import InputError
from fewface.experiment.project import PACKAGE
from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import make_ignored_folder
from fewface.pipeline.cache.store import digest, key_of
from fewface.pipeline.cache.tracing.traces import load_trace, named_paths
from fewface.pipeline.execution import fork_server, supervision
from fewface.pipeline.execution.environment import prepare_environment
from fewface.pipeline.execution.project_lock import lock_project
from fewface.pipeline.execution.run_index import RunIndex
from fewface.pipeline.execution.worker import THREAD_LIMITS
from fewface.pipeline.job import Job
from fewface.pipeline.plan.planner import make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.archive import ARCHIVE, restore_results, restore_traces
from fewface.pipeline.publishing.data_versions import dataset_paths, dvc_files_tracking, unversioned_data_note
from fewface.pipeline.publishing.report_folder import is_published, report_folder_for
from fewface.pipeline.specs import CropSpec, FeaturesSpec, FetchSpec, Output, Spec
from fewface.text import format_count

# A run with at most this many of fewface's jobs, counting the report, does not start the fork server.
_MAX_JOBS_WITHOUT_FORK_SERVER = 2


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Print an `InputError` or `OSError` from the block, and exit. Snakemake would add a traceback to it."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(2)


class Workflow:
    """The state of one Snakemake process. Rules know only a job's wildcards, and look the rest up here.

    Only the main process plans. One that Snakemake starts for a single job loads the `index`, and any job
    that it needs, from the cache.
    """

    index: RunIndex

    def __init__(self, is_main: bool = True) -> None:
        prepare_environment()
        # An inherited fork server belongs to another run, which may have other source.
        os.environ.pop(fork_server.ADDRESS_VARIABLE, None)
        os.environ["FEWFACE_PYTHON"] = sys.executable  # The rules' commands name it.
        supervision.register_run(is_main)
        if (PACKAGE.parents[1] / "pyproject.toml").is_file():  # Jobs must import this same checkout.
            paths = [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self.project = Project.here()
        self.store = self.project.store
        if is_main:
            make_ignored_folder(Path(".snakemake"))
        else:
            self.index = RunIndex.load(self.store)
        self._jobs_by_key: dict[str, Job[Spec]] = {}
        self._was_interrupted = False
        self._fork_server: subprocess.Popen[bytes] | None = None

    def start(self, params: Path) -> None:
        """Lock the project, and prepare the run of a params file."""
        file = ParamsFile(params)
        self._lock = lock_project(self.project)
        # A project's first plan is sure to have jobs, and takes as long as the fork server's imports.
        is_first_run = not self.store.plan_stamp.exists()
        self.prepare(file, download=True, before_planning=self._start_fork_server if is_first_run else None)
        for name, listing in self._users_datasets().items():
            if note := unversioned_data_note(name, listing):
                print(note, file=sys.stderr)
        if "DVC_ROOT" in os.environ and "${" in file.params.model_dump_json():
            print(f"Note: `dvc exp run -S` cannot read ${{NAME}} in {params}. Write $NAME.", file=sys.stderr)

    def prepare(
        self, file: ParamsFile, download: bool = False, before_planning: Callable[[], None] | None = None
    ) -> None:
        """Make the plan, save its jobs, and mark the outputs that must be computed again.

        `before_planning` is called once the plan's time is stamped, so `require_unedited_code` covers any
        source that it loads.
        """
        store = self.store
        store.plan_stamp.touch()
        if before_planning:
            before_planning()
        self._file = file
        restore_traces(store)
        self.plan = make_plan(file, self.project, download)
        folder = report_folder_for(file.path)
        self.index = RunIndex(
            str(file.path), str(folder), self.plan.report, self.plan.builtin_fetches, self.plan.names
        )
        self.index.save(store)
        jobs = self.plan.jobs.values()
        self._jobs_by_key = {job.key: job for job in jobs}
        for area in {job.step for job in jobs} | {"jobs", "logs", "results", "photos", "traces"}:
            store.make_area(area)
        store.record_run(file.path, self.plan.report)
        for job in jobs:
            job.save()
        results = self.plan.results
        if n_restored := restore_results(store, results):
            print(f"Took {n_restored:,} results, with their times, from {ARCHIVE}.", file=sys.stderr)
        missing = {key for key in results if not store.has_result(key)}
        for key in missing | self._jobs_by_key.keys():
            store.failure_file(key).unlink(missing_ok=True)
        self._invalidate_outputs(results, missing)
        self._renew_publish_stamp()
        for note in self.plan.notes:
            print(note, file=sys.stderr)
        n_results = format_count(len(results), "result", "results")
        print(f"{file.path}: {n_results}, {len(missing):,} to compute.", file=sys.stderr)

    def _invalidate_outputs(self, results: set[str], missing: set[str]) -> None:
        """Delete the manifests of the outputs that are damaged or lack a result, so that they are rerun."""
        store = self.store
        for output, job in self.plan.jobs.items():
            if missing.intersection(job.result_keys()) or not store.is_complete(output):
                store.manifest(output).unlink(missing_ok=True)
        report = store.manifest(self.plan.report)
        if report.exists():
            report_time = report.stat().st_mtime
            if any(store.result_file(key).stat().st_mtime > report_time for key in results):
                report.unlink()  # Another params file's run has computed a result again, with new timings.

    @property
    def publish_stamp(self) -> Path:
        """Return the input by which rule `publish` sees that the published files are out of date.

        Their times cannot show that: going back to earlier settings finds a report that is older than they
        are.
        """
        return self.store.last_run_file(Path(self.index.params)).with_suffix(".stamp")

    def _renew_publish_stamp(self) -> None:
        files = self.store.root / self.plan.report / "files"
        is_current = self.store.is_complete(self.plan.report) and is_published(
            files, self._file.path, Path(self.index.report_folder)
        )
        if not (is_current and self.publish_stamp.exists()):
            write_if_changed(self.publish_stamp, uuid.uuid4().hex)

    def forget(self, forced_keys: Collection[str], running_keys: Collection[str]) -> None:
        """Delete what the forced jobs have cached, and what the later ones have that are about to run.

        Snakemake alone would rerun the jobs, which would then find their results and photos in the cache.
        """
        forced: set[Output] = set()
        result_keys: set[str] = set()
        for output, job in self.plan.jobs.items():
            follows_forced = job.key in running_keys and forced.intersection(job.spec.upstream_outputs())
            if job.key in forced_keys or follows_forced:
                forced.add(output)
                if output != self.plan.report:
                    result_keys.update(job.result_keys())
                if isinstance(job.spec, CropSpec | FeaturesSpec):
                    shutil.rmtree(self.store.root / job.spec.cache, ignore_errors=True)
        if forced:
            print(f"Forced: {len(result_keys):,} results to compute again.", file=sys.stderr)
        for key in result_keys:
            self.store.result_file(key).unlink(missing_ok=True)

    def job(self, key: str) -> Job[Spec]:
        """Return the job with this key. Raise `InputError` if the plan has none."""
        if key not in self._jobs_by_key:
            output = next((output for output, _ in self.index.names if key_of(output) == key), None)
            if output is None:
                raise InputError(
                    f"No job of {self.index.params} has the key {key}, which may be from earlier settings or "
                    "code. `snakemake --summary` lists the current outputs."
                )
            self._jobs_by_key[key] = Job.load(self.store, output)
        return self._jobs_by_key[key]

    def label(self, key: str) -> str:
        """Return a job's description for its progress line, or nothing if the plan does not have the job."""
        job = self._jobs_by_key.get(key)
        return job.label if job else ""

    def manifests(self, outputs: Iterable[Output]) -> list[str]:
        """Return the paths by which Snakemake knows these outputs, each once."""
        return [str(self.store.manifest(output)) for output in dict.fromkeys(outputs) if output]

    def fingerprints(self) -> tuple[str, str]:
        """Return, for the DVC stages ``data`` and ``evaluate``, a digest of all that the stage depends on."""
        return digest(list(map(key_of, self.plan.builtin_fetches))), digest(key_of(self.plan.report))

    def dvc_files(self) -> list[str]:
        """Return the ``.dvc`` files of the datasets, the params file's paths and the traced files."""
        paths = {path for listing in self._users_datasets().values() for path in dataset_paths(listing)}
        paths |= set(map(Path, named_paths(self._file.as_written, self._file.folder)))
        for trace in self.plan.traces:
            files = (item.absolute for item in load_trace(self.store.root / trace) if item.kind == "file")
            paths |= {Path(file) for file in files if file and Path(file).is_file()}
        return dvc_files_tracking(paths)

    def _users_datasets(self) -> dict[str, Listing]:
        """Return the listing of each dataset that is not built in, by its name."""
        listings = {
            job.label: job.spec.listing for job in self.plan.jobs.values() if isinstance(job.spec, FetchSpec)
        }
        return {name: listing for name, listing in listings.items() if not listing.builtin}

    def start_fork_server_for(self, n_jobs: int) -> None:
        """Start the fork server, unless the run has too few jobs to gain from it."""
        if n_jobs > _MAX_JOBS_WITHOUT_FORK_SERVER:
            self._start_fork_server()

    def _start_fork_server(self) -> None:
        if self._fork_server is None:
            one_thread = dict.fromkeys(THREAD_LIMITS, "1")
            self._fork_server = fork_server.start(_python_command("execution.worker"), one_thread)

    def stop_jobs_on_signals(self) -> None:
        """Make SIGINT and SIGTERM kill the running jobs, which Snakemake would otherwise let go on."""

        def stop(*_: object) -> None:
            self._was_interrupted = True
            supervision.kill_descendants()
            raise KeyboardInterrupt

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)

    def after_failure(self, report_wanted: bool) -> None:
        """Print why jobs failed. If the data is ready and methods failed, publish a report on the others."""
        if self._was_interrupted:
            return
        store = self.store
        for job in self.plan.jobs.values():
            failure = store.failure_file(job.key)
            if failure.is_file():
                print(f"\nError: {job.label}: {failure.read_text('utf-8')}", file=sys.stderr)
        report = self.plan.jobs[self.plan.report]
        has_data = all(map(store.is_complete, report.spec.upstream_outputs("faces", "splits")))
        has_all_results = all(map(store.is_complete, report.spec.upstream_outputs("results")))
        if report_wanted and has_data and not has_all_results:
            manifest, log = store.manifest(report.output), store.log_file(report.output)
            paths = manifest, self.index.params, self.index.report_folder
            for command in (
                ("execution.worker", manifest, log, 1),
                ("publishing.publish", *paths),
                ("publishing.summary", *paths),
            ):
                if subprocess.call(_python_command(*command)):
                    break


def _python_command(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", f"fewface.pipeline.{module}", *map(str, arguments)]
