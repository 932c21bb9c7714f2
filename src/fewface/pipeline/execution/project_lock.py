"""The lock that lets only one run at a time use a project."""

import sys

from filelock import BaseFileLock, FileLock, Timeout

from fewface.errors import InputError
from fewface.pipeline.project import Project


def lock_project(project: Project) -> BaseFileLock:
    """Take the project's lock and return it. The system frees it when its holder ends, however that happens.

    Raise `InputError` if another run holds it. DVC experiments share one lock, so they wait instead.
    """
    project.store.make_area("locks")
    file_lock = FileLock(project.store.lock_file("run"), thread_local=False)
    try:
        file_lock.acquire(blocking=False)
    except Timeout:
        if not project.is_dvc_experiment:
            raise InputError(
                f"Another run is using {project.home.resolve()}. Wait for it to end, or stop it."
            ) from None
        print("Waiting for another run to end.", file=sys.stderr)
        file_lock.acquire()
    return file_lock
