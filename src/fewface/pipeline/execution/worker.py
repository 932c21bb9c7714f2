"""Running one job: ``python -m fewface.pipeline.execution.worker MANIFEST LOG THREADS``.

Without arguments it waits, `warm`, for other such commands to hand their jobs over.
"""

import gc
import json
import logging
import os
import signal
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

from fewface.errors import InputError, described
from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.store import Store
from fewface.pipeline.execution import fork_server
from fewface.pipeline.execution.supervision import watch

THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def main(arguments: list[str], is_warm: bool = False) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback
    manifest, log = map(Path, arguments[:2])
    store, key = Store(manifest.parents[2]), manifest.parent.name
    # Sums can differ with the number of threads, so it is the plan's and not the machine's. Libraries read it
    # when they are imported.
    planned = json.loads(store.spec(key).read_text())
    threads, is_plain = planned["threads"] or int(arguments[2]), planned["is_plain"]
    del planned
    if is_plain and threads == 1 and not is_warm and (status := fork_server.delegate(arguments)) is not None:
        return status
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))
    logging.basicConfig(filename=log, filemode="w", encoding="utf-8", format="%(message)s")
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # on a full disk, the log cannot be written either
    gc.disable()  # imports are most of a short job, and collecting their objects finds nothing
    from fewface.pipeline.job import Job

    job = Job.load(store, key)
    watch(lambda: f"{job.label}{': ' * bool(job.status)}{job.status}")
    try:
        step = import_module(f"fewface.pipeline.steps.{job.step}")
        gc.freeze()
        gc.enable()
        with store.writing(job.output) as out:
            step.run(job, out)
    except (Exception, SystemExit) as error:
        logging.exception("The job failed.")
        if isinstance(error, OSError) and str(error).endswith(" written"):  # NumPy's words
            problem = "the disk is full"
        else:
            problem = (
                str(error)
                if isinstance(error, InputError | OSError)
                else f"{described(error)} (details in {log})"
            )
        try:
            write_if_changed(store.failure(key), problem)
        except OSError:  # the disk is full
            print(f"Error: {job.label}: {problem}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(main(sys.argv[1:]))
    fork_server.serve(partial(main, is_warm=True))
