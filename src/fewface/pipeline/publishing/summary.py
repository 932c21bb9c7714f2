"""Rule `all`: mirror a published report to MLflow, and print its summary.

The rule runs this module with the report job's manifest, the params file and the report's folder as
arguments.
"""

import sys
from pathlib import Path

from fewface.config.selected import SELECTED_YAML
from fewface.pipeline.execution.environment import prepare_environment
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.report_folder import MAIN_PARAMS, params_id
from fewface.pipeline.tracking.mlflow_store import TrackingError, mirror
from fewface.pipeline.tracking.outcome import ReportOutcome, TrackedRun


def main(report: Path, params: Path, folder: Path) -> int:
    """Return the exit status, which is 1 if some result is missing. A failure of MLflow leaves it 0."""
    outcome = ReportOutcome.load(report)
    start_time = Project.here().store.plan_stamp.stat().st_mtime
    mlflow_status = log_to_mlflow(outcome.execution, params, folder, start_time)
    print(f"\n{outcome.summary}\n")
    print(f"Report:  {folder / 'report.html'}")
    for name in outcome.tables:
        print(f"Table:   {folder / name}")
    if SELECTED_YAML in outcome.execution.artifacts:
        print(f"Best:    {folder / SELECTED_YAML}, the selected settings, for `fewface enroll --params`")
    print(f"MLflow:  {mlflow_status}")
    for failure in outcome.failures:
        print(f"Failed:  {failure}", file=sys.stderr)
    return 1 if outcome.failures else 0


def log_to_mlflow(execution: TrackedRun, params: Path, folder: Path, start_time: float | None = None) -> str:
    """Mirror the runs of the report in `folder`, and return words that say where they are, or what failed."""
    experiment = "fewface"
    if params_id(params) != MAIN_PARAMS:
        experiment = "/".join([experiment, *folder.parts[1:]])
    files = {name: folder / name for name in execution.artifacts} | {params.name: params}
    execution = execution.model_copy(
        update={"name": f"{params.name}: {execution.name}", "artifacts": list(files)}
    )
    try:
        return mirror(execution, files, experiment, Project.here(), start_time)
    except TrackingError as error:
        return f"not updated: {error}"


if __name__ == "__main__":
    prepare_environment()
    sys.exit(main(Path(sys.argv[1]).parent, Path(sys.argv[2]), Path(sys.argv[3])))
