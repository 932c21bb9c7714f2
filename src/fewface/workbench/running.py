"""`fewface.run` and `fewface.load_study`."""

import os
import subprocess
import sys
import warnings
from contextlib import suppress
from pathlib import Path

from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.pipeline.execution.invocation import resolve_shipped_params, snakemake_call
from fewface.pipeline.project import Project
from fewface.pipeline.publishing.finished_run import finished_run
from fewface.pipeline.steps.report import build_study
from fewface.workbench.study import StudyResults

_ERROR_LINES = 20  # How much of a failed run's output its error repeats, if fewface has not named the cause.


def run(
    params: str | os.PathLike[str] = "params.yaml", cores: int | None = None, verbose: bool = True
) -> StudyResults:
    """Run a params file as ``fewface run`` does, in the current folder, and return its study.

    `cores` is all of them by default. With `verbose`, the run's output is printed as it comes. If some
    methods fail, the study has the others, and a warning names them. Any other failure raises a `ValueError`.
    """
    file = ParamsFile(resolve_shipped_params(Path(params)))
    command, environment = snakemake_call(
        file.path, "--cores", str(cores or os.environ.get("FEWFACE_CORES", "all"))
    )
    lines = []
    # A notebook shows only what goes through Python's streams.
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line)
                if verbose:
                    sys.stdout.write(line)
        except BaseException:
            process.terminate()
            raise
    if not process.returncode:
        return load_study(file.path)
    with suppress(InputError):  # The run has left no study.
        if (study := load_study(file.path)).failures:
            return study
    start = next((n for n, line in enumerate(lines) if line.startswith("Error: ")), -_ERROR_LINES)
    raise InputError("".join(lines[start:][:_ERROR_LINES]).removeprefix("Error: ").strip())


def load_study(params: str | os.PathLike[str] = "params.yaml") -> StudyResults:
    """Return the study of a params file that has been run in the current folder.

    No method runs. If anything that the results depend on has changed since, this raises a `ValueError`.
    """
    file = ParamsFile(resolve_shipped_params(Path(params)))
    with finished_run(file, Project.here(), with_features=False) as report:
        study = StudyResults(build_study(report), report)
    for failure in study.failures:
        warnings.warn(f"Some results are missing. {failure}", stacklevel=2)
    return study
