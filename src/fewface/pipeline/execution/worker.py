"""The command that runs one job: ``python -m fewface.pipeline.execution.worker MANIFEST LOG THREADS``.

Without arguments, the command is the fork server, to which the others hand their jobs. A command that does so
must start quickly, so the modules that a job needs are imported late.
"""

import gc
import json
import logging
import os
import signal
import sys
from functools import partial
from pathlib import Path

from fewface.errors import InputError, describe_error
from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.store import Store
from fewface.pipeline.execution import fork_server
from fewface.pipeline.execution.supervision import start_watchdog

# The environment variables from which the numerical libraries read their thread counts when imported.
THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def main(arguments: list[str], in_fork: bool = False) -> int:
    """Run the job whose manifest is the first argument, by the fork server if possible. Return the status."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback.
    manifest, log = map(Path, arguments[:2])
    store = Store(Path(os.path.commonpath([manifest, log])))
    output = manifest.parent.relative_to(store.root).as_posix()
    planned_threads, can_fork = _read_start_options(store, output)
    # Sums can differ with the number of threads, so the plan's number comes before Snakemake's.
    threads = planned_threads or int(arguments[2])
    if can_fork and threads == 1 and not in_fork:
        status = fork_server.delegate(arguments)
        if status is not None:
            return status
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))
    log.parent.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(filename=log, filemode="w", encoding="utf-8", format="%(message)s")
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # On a full disk, the log cannot be written either.
    return _run_job(store, output, log)


def _read_start_options(store: Store, output: str) -> tuple[int | None, bool]:
    """Return a saved job's `threads` and `can_fork`, without the imports that `Job.load` needs."""
    fields = json.loads(store.job_file(output).read_text())
    return fields["threads"], fields["can_fork"]


def _run_job(store: Store, output: str, log: Path) -> int:
    """Run a job in this process and return its exit status. The reason for a failure goes into the cache."""
    gc.disable()  # Imports are most of a short job, and they leave no garbage to collect.
    from fewface.pipeline.job import Job

    job = Job.load(store, output)
    start_watchdog(lambda: f"{job.label}: {job.status}" if job.status else job.label)
    try:
        job.import_step()
        gc.freeze()
        gc.enable()
        job.run()
    except (Exception, SystemExit) as error:
        logging.exception("The job failed.")
        if isinstance(error, InputError | OSError):
            reason = str(error)
        else:
            reason = f"{describe_error(error)} (details in {log})"
        try:
            write_if_changed(store.failure_file(job.key), reason)
        except OSError:  # The disk may be full.
            print(f"Error: {job.label}: {reason}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(main(sys.argv[1:]))
    fork_server.serve(partial(main, in_fork=True))
