"""What the Snakefile needs: the plan, turned into paths and commands."""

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
from fewface.files.gitignore import keep_from_git
from fewface.pipeline.cache.store import digest
from fewface.pipeline.cache.tracing import content_of
from fewface.pipeline.execution import fork_server, supervision
from fewface.pipeline.execution.environment import prepare_environment
from fewface.pipeline.execution.project_lock import lock
from fewface.pipeline.execution.worker import THREAD_LIMITS
from fewface.pipeline.job import Job
from fewface.pipeline.plan.planner import Plan, make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.specs import CropSpec, FeaturesSpec, Fitting, Output, Spec

_FEW_JOBS = 3


@contextmanager
def exiting() -> Iterator[None]:
    """End with a message on bad input. Snakemake would add a traceback to any exception."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(2)


class Workflow:
    """Rules know a job by its key alone. On a cluster's node there is no plan, only the job's spec."""

    def __init__(self, on_node: bool = False) -> None:
        prepare_environment()
        os.environ.pop(fork_server.ADDRESS, None)  # that of another run, which has other source perhaps
        supervision.mark_run(submitted=on_node)
        if (PACKAGE.parents[1] / "pyproject.toml").is_file():  # jobs run the same copy of the source as this
            paths = [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if not on_node:
            keep_from_git(Path(".snakemake"))
        self.project = Project.here()
        self.store = self.project.store
        self.params, self.plan = Path(), Plan({}, "", [])
        self._jobs: dict[str, Job[Spec]] = {}
        self._stopped = self._forced = False
        self._warm: subprocess.Popen[bytes] | None = None

    def start(self, params: Path) -> None:
        """Lock the project, and prepare the run."""
        file = ParamsFile(params)
        self._lock = lock(self.project)
        # A first plan takes as long as the jobs' imports, and is sure to have work for them.
        self.prepare(file, download=True, meanwhile=None if self.store.planned.exists() else self._warm_up)
        if "DVC_ROOT" in os.environ and "${" in file.params.model_dump_json():
            print(f"Note: `dvc exp run -S` cannot read ${{NAME}} in {params}. Write $NAME.", file=sys.stderr)

    def prepare(
        self, file: ParamsFile, download: bool = False, meanwhile: Callable[[], None] | None = None
    ) -> None:
        """Write the jobs' specs, and drop the outputs that are damaged or lack a result."""
        store = self.store
        store.planned.touch()
        if meanwhile:
            meanwhile()
        self.params, self.plan = file.path, make_plan(file, self.project, download)
        jobs, results = self.plan.jobs, self.plan.results
        self._jobs = {job.key: job for job in jobs.values()}
        for area in {job.step for job in jobs.values()} | {"jobs", "logs", "results", "photos", "traces"}:
            store.area(area)
        store.remember_params(file.path, self.plan.report)
        missing = {key for key in results if not store.has_result(key)}
        for key in missing | self._jobs.keys():
            store.failure(key).unlink(missing_ok=True)
        for output, job in jobs.items():
            job.save()
            if missing.intersection(job.spec.result_keys()) or not store.is_whole(output):
                store.manifest(output).unlink(missing_ok=True)
        report = store.manifest(self.plan.report)
        if report.exists() and any(
            store.result(key).stat().st_mtime > report.stat().st_mtime for key in results
        ):
            report.unlink()  # another params file has computed them again, with new times
        counts = f"{len(results):,} results, {len(missing):,} to compute"
        print(f"{file.path}: {counts}.", file=sys.stderr)

    def force(self, rules: Collection[str], dry_run: bool) -> None:
        """Forget all that these rules and the ones after them have cached, so that they compute it again."""
        forced: set[Output] = set()
        keys: set[str] = set()
        for output, job in self.plan.jobs.items():
            if job.step in rules or forced.intersection(job.spec.outputs()):
                forced.add(output)
                keys.update(job.spec.result_keys() if isinstance(job.spec, Fitting) else ())
        if forced and not self._forced:
            self._forced = True
            print(f"Forced: {len(keys):,} results to compute again.", file=sys.stderr)
            for output in () if dry_run else forced:
                self.store.manifest(output).unlink(missing_ok=True)
                if isinstance(spec := self.plan.jobs[output].spec, CropSpec | FeaturesSpec):
                    shutil.rmtree(self.store.root / spec.cache, ignore_errors=True)
                    for shard in spec.shards:
                        self.store.manifest(shard).unlink(missing_ok=True)
            for key in () if dry_run else keys:
                self.store.result(key).unlink(missing_ok=True)

    def job(self, key: str) -> Job[Spec]:
        if key not in self._jobs:
            self._jobs[key] = Job.load(self.store, key)
        return self._jobs[key]

    def label(self, rule: str, key: str) -> str:
        job = self.plan.jobs.get(f"{rule}/{key}")
        return job.label if job else ""

    def manifests(self, outputs: Iterable[Output]) -> list[str]:
        return [str(self.store.manifest(output)) for output in dict.fromkeys(outputs) if output]

    def fingerprints(self) -> dict[str, str]:
        """Digests by which DVC sees a change. Until a user's code has run, what it reads is unknown."""
        traces = [self.store.root / trace for trace in self.plan.traces]
        read = content_of(traces) if all(map(Path.exists, traces)) else uuid.uuid4().hex
        return {"data": digest(self.plan.snapshots), "evaluate": digest(self.plan.report, read)}

    def command(self, module: str) -> str:
        """A shell command that runs one of our modules, with braces left for Snakemake to fill."""
        return shlex.join(_python(module)).replace("{", "{{").replace("}", "}}")

    def warm_up(self, n_jobs: int) -> None:
        """Have the libraries imported once for all the jobs on this machine, unless they are only a few."""
        if n_jobs > _FEW_JOBS:
            self._warm_up()

    def _warm_up(self) -> None:
        self._warm = self._warm or fork_server.start(
            _python("execution.worker"), dict.fromkeys(THREAD_LIMITS, "1")
        )

    def stop_jobs_on_signals(self) -> None:
        """Snakemake would let running jobs go on, for hours perhaps."""

        def stop(*_: object) -> None:
            self._stopped = True
            supervision.stop_children()
            raise KeyboardInterrupt

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)

    def after_failure(self, report_wanted: bool) -> None:
        """Say what the failed jobs had to say and, if some methods failed, report on the others."""
        if self._stopped:
            return
        store, report = self.store, self.plan.jobs[self.plan.report]
        for job in self.plan.jobs.values():
            if store.failure(job.key).is_file():
                print(f"\nError: {job.label}: {store.failure(job.key).read_text('utf-8')}", file=sys.stderr)
        has_data = all(map(store.is_whole, report.spec.outputs("faces", "splits")))
        if report_wanted and has_data and not all(map(store.is_whole, report.spec.outputs("results"))):
            manifest = store.manifest(report.output)
            if not subprocess.call(_python("execution.worker", manifest, store.log(report.output), 1)):
                subprocess.call(_python("publishing.publish", manifest, self.params))


def _python(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", f"fewface.pipeline.{module}", *map(str, arguments)]
