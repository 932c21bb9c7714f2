"""Opening the results of a finished run, for commands that read them."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.pipeline.execution.invocation import snakemake_call
from fewface.pipeline.execution.project_lock import lock_project
from fewface.pipeline.job import Job
from fewface.pipeline.plan.planner import Plan, make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.archive import restore_results, restore_traces
from fewface.pipeline.specs import EvaluateSpec, Output, ReportSpec


@contextmanager
def finished_run(file: ParamsFile, project: Project, with_features: bool = True) -> Iterator[Job[ReportSpec]]:
    """Lock the project, and yield the report job of a params file that has run since its last change.

    The results may have come from ``dvc pull``. Crops and feature vectors never do, so any that the cache
    lacks are made first. The vectors are needed only to score probes again, which `with_features` allows.
    """
    store = project.store
    with lock_project(project):
        restore_traces(store)
        plan = make_plan(file, project, download=False)
        restore_results(store, plan.results)
        if not (store.manifest(plan.report).exists() or all(map(store.has_result, plan.results))):
            raise InputError(
                f"The results of {file.path} are missing or out of date. Run `fewface run {file.path}`."
            )
        missing = [
            output
            for output in _outputs_behind_results(plan, project, with_features)
            if not store.is_complete(output)
        ]
    if missing:
        print("Preparing the crops and features that the results refer to.", file=sys.stderr)
        targets = [str(store.manifest(output)) for output in missing]
        command, environment = snakemake_call(file.path, *targets, "--cores", "all")
        process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if process.returncode:
            raise InputError(f"That failed:\n{process.stderr}")
    with lock_project(project):
        for job in plan.jobs.values():
            job.save()  # The saved paths may be out of date, if the project has moved.
        yield cast(Job[ReportSpec], plan.jobs[plan.report])


def _outputs_behind_results(plan: Plan, project: Project, with_features: bool) -> list[Output]:
    """Return the outputs that are needed to read the results and, `with_features`, to score again."""
    outputs = list(plan.jobs[plan.report].spec.upstream_outputs("faces", "splits"))
    for job in plan.jobs.values() if with_features else ():
        if isinstance(job.spec, EvaluateSpec) and any(map(project.store.has_result, job.result_keys())):
            outputs += job.spec.upstream_outputs()
    return list(dict.fromkeys(outputs))
