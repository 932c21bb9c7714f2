"""What the Snakefile needs: the plan, turned into paths and commands."""

import os
import shlex
import sys
import time
from pathlib import Path

from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.experiment.project import PACKAGE
from fewface.pipeline.environment import prepare_environment
from fewface.pipeline.job import Job
from fewface.pipeline.lock import lock
from fewface.pipeline.plan import make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.store import digest
from fewface.pipeline.worker import PROBLEM


class Workflow:
    """Rules know a job by its key alone, and read the rest from the spec that `plan` has written."""

    def __init__(self, params: str) -> None:
        prepare_environment()
        if (PACKAGE.parents[1] / "pyproject.toml").is_file():  # jobs run the same copy of the source as this
            paths = [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self.params, self.project = Path(params), Project.here()
        self.store = self.project.store
        self.report: list[str] = []
        self.snapshots: list[str] = []
        self.fingerprints: dict[str, str] = {}
        self.jobs: dict[str, Job] = {}
        self._start = time.time()

    def plan(self, dry_run: bool) -> None:
        """Lock the project and prepare the run, or exit with a message."""
        try:
            file = ParamsFile(self.params)
            self._lock = lock(self.project)
            self.prepare(file, download=not dry_run)
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            os._exit(2)  # Snakemake would add a traceback to any exception

    def prepare(self, file: ParamsFile, download: bool) -> None:
        """Write the jobs' specs, and drop the outputs that are damaged or lack a result."""
        self.store.planned.touch()
        plan = make_plan(file, self.project, download)
        for area in {job.step for job in plan.jobs.values()} | {"jobs", "logs", "results", "photos"}:
            self.store.area(area)
        self.store.remember_params(self.params)
        keys = {key for keys in plan.results.values() for key in keys}
        missing = {key for key in keys if not self.store.has_result(key)}
        for key in missing:
            self.store.failure(key).unlink(missing_ok=True)
        for output, job in plan.jobs.items():
            job.save()
            needs = keys if output == plan.report else plan.results.get(output, ())
            if missing.intersection(needs) or not self.store.is_whole(output):
                self.store.manifest(output).unlink(missing_ok=True)
        self.jobs = {job.key: job for job in plan.jobs.values()}
        self.report = [str(self.store.manifest(plan.report))]
        self.snapshots = [str(self.store.manifest(job)) for job in plan.snapshots]
        self.fingerprints = {"data": digest(plan.snapshots), "evaluate": digest(plan.report)}
        print(f"{self.params}: {len(keys):,} results, {len(missing):,} to compute.", file=sys.stderr)

    def job(self, key: str) -> Job:
        return self.jobs.get(key) or Job.load(self.store.spec(key))

    def inputs(self, key: str) -> list[str]:
        return [str(self.store.manifest(output)) for output in dict.fromkeys(self.job(key).inputs.values())]

    def output(self, step: str) -> str:
        return str(self.store.manifest(f"{step}/{{key}}"))

    def log(self, step: str) -> str:
        return str(self.store.root / "logs" / f"{{key}}.{step}.log")

    def command(self, module: str, *arguments: object) -> str:
        """A shell command that runs one of our modules, with braces left for Snakemake to fill."""
        words = [sys.executable, "-P", "-m", f"fewface.pipeline.{module}", *map(str, arguments)]
        return shlex.join(words).replace("{", "{{").replace("}", "}}")

    def repeat_problems(self) -> None:
        """Print what this run's jobs had to tell the user, so that it comes after Snakemake's own account."""
        for log in (self.store.root / "logs").glob("*.log"):
            if log.stat().st_mtime >= self._start:
                _, _, problem = log.read_text(encoding="utf-8", errors="replace").partition(PROBLEM)
                if problem:
                    print(f"\nError: {problem.rstrip()}", file=sys.stderr)
