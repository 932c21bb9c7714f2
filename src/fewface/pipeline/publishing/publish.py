"""Publishing a finished report. Rule `all` runs this module with a manifest and a params file."""

import sys
from pathlib import Path

from fewface.config.selected import SELECTED
from fewface.errors import InputError
from fewface.pipeline.execution.environment import prepare_environment
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.report_folder import MAIN, copy_report, identity
from fewface.pipeline.tracking.mlflow_store import TrackingError, mirror
from fewface.pipeline.tracking.outcome import Outcome


def main(report: Path, params: Path) -> int:
    try:
        folder = copy_report(report / "files", params)
    except (InputError, OSError) as error:
        print(f"Error: cannot write the report: {error}", file=sys.stderr)
        return 1
    outcome = Outcome.load(report)
    experiment = "/".join(["fewface", *folder.parts[1:]]) if identity(params) != MAIN else "fewface"
    files = {name: report / "files" / name for name in outcome.execution.artifacts} | {params.name: params}
    if SELECTED in files:
        files[SELECTED] = folder / SELECTED  # Only the published copy knows its folder.
    own = {"name": f"{params.name}: {outcome.execution.name}", "artifacts": list(files)}
    try:
        tracked = mirror(outcome.execution.model_copy(update=own), files, experiment, Project.here())
    except TrackingError as error:
        tracked = f"not updated: {error}\n         The results are written, and the next run will catch up."
    print(f"\n{outcome.summary}\n")
    tables = "".join(f"Table:   {folder / name}\n" for name in outcome.tables)
    if SELECTED in files:
        tables += f"Best:    {folder / SELECTED}, which `fewface enroll --params` takes\n"
    print(f"Report:  {folder / 'report.html'}\n{tables}MLflow:  {tracked}")
    for failure in outcome.failures:
        print(f"Failed:  {failure}", file=sys.stderr)
    return 1 if outcome.failures else 0


if __name__ == "__main__":
    prepare_environment()
    sys.exit(main(Path(sys.argv[1]).parent, Path(sys.argv[2])))
