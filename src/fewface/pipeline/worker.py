"""Running one job: ``python -m fewface.pipeline.worker SPEC LOG THREADS``."""

import gc
import logging
import os
import signal
import sys
from importlib import import_module
from pathlib import Path

from fewface.errors import InputError
from fewface.pipeline.job import Job

THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
PROBLEM = "problem: "  # starts the part of a log that is meant for the user


def main(spec: Path, log: Path, threads: int) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback
    job = Job.load(spec)
    # Sums can differ with the number of threads, so all arithmetic gets one. Photos decode independently.
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads if job.step == "crop" else 1)))
    logging.basicConfig(filename=log, filemode="w", encoding="utf-8", format="%(message)s")
    logging.captureWarnings(True)
    try:
        gc.disable()  # imports are most of a short job, and collecting their objects finds nothing
        step = import_module(f"fewface.pipeline.steps.{job.step}")
        gc.freeze()
        gc.enable()
        with job.store.writing(job.output) as out:
            step.run(job, out)
    except Exception as error:
        if isinstance(error, InputError | OSError):
            short_write = isinstance(error, OSError) and str(error).endswith(" written")  # NumPy's words
            problem = f"{job.label}: {'the disk is full' if short_write else error}"
        else:
            logging.exception("unexpected error")
            problem = f"{job.step} {job.label}: {type(error).__name__}: {error} (details in {log})"
        try:
            with log.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(f"{PROBLEM}{problem}\n")
        except OSError:  # the disk is full
            print(f"Error: {problem}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
