"""The Snakefile's interface to fewface: it makes the plan, and turns it into paths and commands."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.experiment.project import PACKAGE
from fewface.files.gitignore import make_ignored_folder
from fewface.pipeline.cache.store import digest
from fewface.pipeline.cache.tracing import traced_files_digest
from fewface.pipeline.execution import fork_server, supervision
from fewface.pipeline.execution.environment import prepare_environment
from fewface.pipeline.execution.project_lock import lock_project
from fewface.pipeline.execution.worker import THREAD_LIMITS
from fewface.pipeline.job import Job
from fewface.pipeline.plan.planner import Plan, make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.specs import CropSpec, FeaturesSpec, FittingSpec, Output, Spec

# A run of at most this many jobs, counting the report and rule `all`, does not start the fork server.
_MAX_JOBS_WITHOUT_FORK_SERVER = 3


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Print an `InputError` or `OSError` from the block, and exit. Snakemake would add a traceback to it."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(2)


class Workflow:
    """The state of one Snakemake process. Rules know only a job's key, and look the rest up here.

    On a cluster's node (`on_node`) the plan stays empty, and the job is loaded from the cache.
    """

    def __init__(self, on_node: bool = False) -> None:
        prepare_environment()
        # An inherited fork server belongs to another run, which may have other source.
        os.environ.pop(fork_server.ADDRESS_VARIABLE, None)
        supervision.register_run(on_node)
        if (PACKAGE.parents[1] / "pyproject.toml").is_file():  # Jobs must import this same checkout.
            paths = [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if not on_node:
            make_ignored_folder(Path(".snakemake"))
        self.project = Project.here()
        self.store = self.project.store
        self.params = Path()
        self.plan = Plan(jobs={}, report="", builtin_fetches=[])
        self._jobs_by_key: dict[str, Job[Spec]] = {}
        self._was_interrupted = False
        self._has_forced = False
        self._fork_server: subprocess.Popen[bytes] | None = None

    def start(self, params: Path) -> None:
        """Lock the project, and prepare the run of a params file."""
        file = ParamsFile(params)
        self._lock = lock_project(self.project)
        # A project's first plan is sure to have jobs, and takes as long as the fork server's imports.
        is_first_run = not self.store.plan_stamp.exists()
        self.prepare(file, download=True, before_planning=self._start_fork_server if is_first_run else None)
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
        self.params = file.path
        self.plan = make_plan(file, self.project, download)
        jobs = self.plan.jobs.values()
        self._jobs_by_key = {job.key: job for job in jobs}
        for area in {job.step for job in jobs} | {"jobs", "logs", "results", "photos", "traces"}:
            store.make_area(area)
        store.record_run(file.path, self.plan.report)
        for job in jobs:
            job.save()
        results = self.plan.results
        missing = {key for key in results if not store.has_result(key)}
        for key in missing | self._jobs_by_key.keys():
            store.failure_file(key).unlink(missing_ok=True)
        self._invalidate_outputs(results, missing)
        print(f"{file.path}: {len(results):,} results, {len(missing):,} to compute.", file=sys.stderr)

    def _invalidate_outputs(self, results: set[str], missing: set[str]) -> None:
        """Delete the manifests of the outputs that are damaged or lack a result, so that they are rerun."""
        store = self.store
        for output, job in self.plan.jobs.items():
            if missing.intersection(job.spec.result_keys()) or not store.is_complete(output):
                store.manifest(output).unlink(missing_ok=True)
        report = store.manifest(self.plan.report)
        if report.exists():
            report_time = report.stat().st_mtime
            if any(store.result_file(key).stat().st_mtime > report_time for key in results):
                report.unlink()  # Another params file's run has computed a result again, with new timings.

    def force(self, rules: Collection[str], dry_run: bool) -> None:
        """Delete what these rules and all later ones have cached, for ``--forcerun`` and ``--forceall``.

        Snakemake alone would rerun the jobs, which would then find their results and photos in the cache.
        """
        forced: set[Output] = set()
        result_keys: set[str] = set()
        for output, job in self.plan.jobs.items():
            if job.step in rules or forced.intersection(job.spec.upstream_outputs()):
                forced.add(output)
                if isinstance(job.spec, FittingSpec):
                    result_keys.update(job.spec.result_keys())
        if not forced or self._has_forced:
            return
        self._has_forced = True
        print(f"Forced: {len(result_keys):,} results to compute again.", file=sys.stderr)
        if dry_run:
            return
        for output in forced:
            self.store.manifest(output).unlink(missing_ok=True)
            spec = self.plan.jobs[output].spec
            if isinstance(spec, CropSpec | FeaturesSpec):
                shutil.rmtree(self.store.root / spec.cache, ignore_errors=True)
                for shard in spec.shards:
                    self.store.manifest(shard).unlink(missing_ok=True)
        for key in result_keys:
            self.store.result_file(key).unlink(missing_ok=True)

    def job(self, key: str) -> Job[Spec]:
        """Return the job with this key, from the plan or else from the cache."""
        if key not in self._jobs_by_key:
            self._jobs_by_key[key] = Job.load(self.store, key)
        return self._jobs_by_key[key]

    def label(self, rule: str, key: str) -> str:
        """Return a job's description for its progress line, or nothing if the plan does not have the job."""
        job = self.plan.jobs.get(f"{rule}/{key}")
        return job.label if job else ""

    def manifests(self, outputs: Iterable[Output]) -> list[str]:
        """Return the paths by which Snakemake knows these outputs, each once."""
        return [str(self.store.manifest(output)) for output in dict.fromkeys(outputs) if output]

    def fingerprints(self) -> dict[str, str]:
        """Return, for the DVC stages ``data`` and ``evaluate``, a digest of all that the stage depends on."""
        traces = [self.store.root / trace for trace in self.plan.traces]
        # Until a user's code has run, the files that it reads are unknown, so the stage counts as changed.
        user_files = traced_files_digest(traces) if all(map(Path.exists, traces)) else uuid.uuid4().hex
        return {"data": digest(self.plan.builtin_fetches), "evaluate": digest(self.plan.report, user_files)}

    def command(self, module: str) -> str:
        """Return a shell command for a module of `fewface.pipeline`, with braces escaped for Snakemake."""
        return shlex.join(_python_command(module)).replace("{", "{{").replace("}", "}}")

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
            if subprocess.call(_python_command("execution.worker", manifest, log, 1)) == 0:
                subprocess.call(_python_command("publishing.publish", manifest, self.params))


def _python_command(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", f"fewface.pipeline.{module}", *map(str, arguments)]
