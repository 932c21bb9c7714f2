"""One run at a time in a project."""

import sys

from filelock import BaseFileLock, FileLock, Timeout

from fewface.errors import InputError
from fewface.pipeline.project import Project


def lock(project: Project) -> BaseFileLock:
    """Take the project's lock. The system frees it when its holder ends, however that happens.

    Queued DVC experiments share one project, so they wait their turn.
    """
    project.store.area("locks")
    held = FileLock(project.store.lock("run"), thread_local=False)
    try:
        held.acquire(blocking=False)
    except Timeout:
        if not project.is_experiment:
            raise InputError(
                f"Another run is using {project.home.resolve()}. Wait for it to end, or stop it."
            ) from None
        print("Waiting for another run to end.", file=sys.stderr)
        held.acquire()
    return held
