"""Running a command as a user would, and measuring it."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SETTINGS = ("NUMBA_", "OMP_", "OPENBLAS_", "FEWFACE_", "MLFLOW_", "PYTHONDONTWRITEBYTECODE")


class Cost(NamedTuple):
    """`peak_bytes` is the highest sum of the resident sizes of all its processes."""

    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.{int(self.seconds < 100)}f} s, {self.peak_bytes / 1e9:.2f} GB"


def python(folder: Path, *arguments: object, **variables: str) -> Cost:
    """Run Python in `folder`, on all cores and with no face model set up."""
    plain = {name: value for name, value in os.environ.items() if not name.startswith(_SETTINGS)}
    environment = plain | {"FEWFACE_MODELS": str(folder / "no-models")} | variables
    with tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(own.memory_info().rss for own in [process, *process.children(recursive=True)])
                )
                process.wait(0.2)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read().decode()}")
    return Cost(seconds, peak)


def fewface(folder: Path, *arguments: object, **variables: str) -> Cost:
    return python(folder, "-m", "fewface", *arguments, **variables)
