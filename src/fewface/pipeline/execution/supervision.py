"""Tying jobs to the run that started them: a long job prints its status, and no job outlives the run."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

# The environment variable with the id and start time of the Snakemake process that jobs must not outlive.
_RUN_VARIABLE = "FEWFACE_RUN"
_FIRST_STATUS_SECONDS = 10  # A job that ends sooner prints no status.
_STATUS_INTERVAL_SECONDS = 30
_POLL_SECONDS = 0.5  # How often a job checks that its run is alive.


def register_run(is_main: bool) -> None:
    """Make this process the one that its jobs must not outlive.

    A process that Snakemake has started for one job leaves that role to the main one, if that is on the same
    machine.
    """
    with suppress(KeyError, psutil.Error):
        pid, start_time = os.environ[_RUN_VARIABLE].split()
        if not is_main and str(psutil.Process(int(pid)).create_time()) == start_time:
            return
    os.environ[_RUN_VARIABLE] = f"{os.getpid()} {psutil.Process().create_time()}"


def start_watchdog(status: Callable[[], str]) -> None:
    """Start a thread that prints `status` now and then, and ends this process when the run has ended."""
    threading.Thread(target=_watch_run, args=(status,), daemon=True).start()


def _watch_run(status: Callable[[], str]) -> None:
    start = time.monotonic()
    next_status = _FIRST_STATUS_SECONDS
    run_pid = int(os.environ[_RUN_VARIABLE].split()[0]) if _RUN_VARIABLE in os.environ else os.getppid()
    with suppress(psutil.NoSuchProcess):
        run = psutil.Process(run_pid)
        while run.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
            seconds = int(time.monotonic() - start)
            if seconds >= next_status:
                next_status += _STATUS_INTERVAL_SECONDS
                line = f"  Still running after {seconds // 60}:{seconds % 60:02}: {status()}"
                with suppress(OSError):  # The stream's reader may be gone.
                    print(line, file=sys.stderr, flush=True)
    kill_descendants()
    os._exit(1)


def kill_descendants() -> None:
    """Kill this process's children, and theirs."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()


def cancel_timers() -> None:
    """Cancel all timers. Snakemake's scheduler leaves one that would delay the exit by a second."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
