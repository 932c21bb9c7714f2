"""Tying a job to the run that started it: a long one shows progress, and none outlives the run."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

RUN = "FEWFACE_RUN"  # a Snakemake process on this machine: its id, and when it began
FIRST_SECONDS, EVERY_SECONDS = 10, 30


def mark_run(submitted: bool) -> None:
    """Make this process the one that jobs follow, unless it was `submitted` by a run on this machine."""
    with suppress(KeyError, psutil.Error):
        pid, began = os.environ[RUN].split()
        if submitted and str(psutil.Process(int(pid)).create_time()) == began:
            return
    os.environ[RUN] = f"{os.getpid()} {psutil.Process().create_time()}"


def watch(status: Callable[[], str]) -> None:
    threading.Thread(target=_watch, args=(status,), daemon=True).start()


def _watch(status: Callable[[], str]) -> None:
    start, due = time.monotonic(), FIRST_SECONDS
    with suppress(psutil.NoSuchProcess):
        run = psutil.Process(int(os.environ[RUN].split()[0]) if RUN in os.environ else os.getppid())
        while run.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
            if (seconds := int(time.monotonic() - start)) >= due:
                due += EVERY_SECONDS
                with suppress(OSError):  # nobody is reading
                    print(f"  {seconds // 60}:{seconds % 60:02} into {status()}", file=sys.stderr, flush=True)
    stop_children()
    os._exit(1)


def stop_children() -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
