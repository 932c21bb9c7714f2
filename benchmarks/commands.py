"""Running a command in a new process, as a user would, and measuring its time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

# Environment variables with these prefixes are not passed on, so that commands run with their defaults.
_DROPPED_PREFIXES = ("NUMBA_", "OMP_", "OPENBLAS_", "FEWFACE_", "MLFLOW_", "PYTHONDONTWRITEBYTECODE")


class CommandCost(NamedTuple):
    """A command's wall-clock time, and the highest sum of the resident memory of all its processes."""

    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        decimals = 1 if self.seconds < 100 else 0
        return f"{self.seconds:.{decimals}f} s, {self.peak_bytes / 1e9:.2f} GB"


def measure_python(folder: Path, *arguments: object, **variables: str) -> CommandCost:
    """Run Python in `folder`, on all cores and with no face model set up, and return its cost.

    `variables` are added to its environment.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED_PREFIXES)}
    environment = inherited | {"FEWFACE_MODELS": str(folder / "no-models")} | variables
    with tempfile.TemporaryFile() as log:
        peak = 0
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.2)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read().decode()}")
    return CommandCost(seconds, peak)


def measure_fewface(folder: Path, *arguments: object, **variables: str) -> CommandCost:
    """Run a fewface command as `measure_python` does, and return its cost."""
    return measure_python(folder, "-m", "fewface", *arguments, **variables)
