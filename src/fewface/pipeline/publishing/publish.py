"""Rule `all`: copy a finished report to ``reports/``, mirror it to MLflow, and print its summary.

The rule runs this module with the report job's manifest and the params file as arguments.
"""

import sys
from pathlib import Path

from fewface.config.selected import SELECTED_YAML
from fewface.errors import InputError
from fewface.pipeline.execution.environment import prepare_environment
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.report_folder import MAIN_PARAMS, copy_report, params_id
from fewface.pipeline.tracking.mlflow_store import TrackingError, mirror
from fewface.pipeline.tracking.outcome import ReportOutcome


def main(report: Path, params: Path) -> int:
    """Publish the output folder of a report job, and return the exit status.

    The status is 1 if the report cannot be copied or some result is missing. A failure of MLflow leaves it 0.
    """
    try:
        folder = copy_report(report / "files", params)
    except (InputError, OSError) as error:
        print(f"Error: cannot write the report: {error}", file=sys.stderr)
        return 1
    outcome = ReportOutcome.load(report)
    mlflow_status = _log_to_mlflow(outcome, report, params, folder)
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


def _log_to_mlflow(outcome: ReportOutcome, report: Path, params: Path, published_folder: Path) -> str:
    """Mirror a report to MLflow, and return words that say where it is, or why that failed."""
    experiment = "fewface"
    if params_id(params) != MAIN_PARAMS:
        experiment = "/".join([experiment, *published_folder.parts[1:]])
    files = {name: report / "files" / name for name in outcome.execution.artifacts} | {params.name: params}
    if SELECTED_YAML in files:
        files[SELECTED_YAML] = (
            published_folder / SELECTED_YAML
        )  # Only the published copy has the right relative paths.
    execution = outcome.execution.model_copy(
        update={"name": f"{params.name}: {outcome.execution.name}", "artifacts": list(files)}
    )
    try:
        return mirror(execution, files, experiment, Project.here())
    except TrackingError as error:
        return f"not updated: {error}"


if __name__ == "__main__":
    prepare_environment()
    sys.exit(main(Path(sys.argv[1]).parent, Path(sys.argv[2])))
