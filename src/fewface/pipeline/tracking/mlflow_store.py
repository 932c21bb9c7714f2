"""Logging a tree of runs, or registering a model, in the project's MLflow store.

Importing MLflow takes seconds, so this module does it only when there is something to log.
"""

import logging
import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from filelock import FileLock

from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import ignore_in_git
from fewface.pipeline.cache.store import Store, digest
from fewface.pipeline.project import Project
from fewface.pipeline.tracking.failures import TrackingError, explain
from fewface.pipeline.tracking.location import ARTIFACTS, DATABASE, StoreLocation
from fewface.pipeline.tracking.outcome import TrackedRun

_MODELS_EXPERIMENT = "fewface-models"


def mirror(
    execution: TrackedRun,
    files: dict[str, Path],
    experiment: str,
    project: Project,
    start_time: float | None = None,
) -> str:
    """Log a tree of runs, whose artifacts are in `files`, and return words that say where to see it.

    ``MLFLOW_TRACKING_URI`` names a shared store, and ``MLFLOW_EXPERIMENT_NAME`` replaces `experiment`. Any
    failure raises a `TrackingError`. `start_time` is when the execution began, as a Unix time, if not now.
    """
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or experiment
    files = {artifact: path.absolute() for artifact, path in files.items()}
    start_time = start_time or time.time()
    project_id = digest(platform.node(), Path.home(), project.home.resolve())
    with _using_store(project) as (location, cache):
        stamp_file = cache.check_file("mlflow", name)
        if not (location.is_own and _is_stamp_current(stamp_file, execution)):
            from fewface.pipeline.tracking.experiment import Experiment
            from fewface.pipeline.tracking.mirroring import ExperimentMirror

            ExperimentMirror(
                Experiment(location, name, cache), None if location.is_own else project_id
            ).update(execution, files, start_time)
            if location.is_own:
                write_if_changed(stamp_file, _stamp(execution))
    return f"the experiment {name!r} {'(run `mlflow ui`)' if location.is_own else 'on the tracking server'}"


def register_model(folder: Path, name: str, project: Project, announce: Callable[[str], None]) -> str:
    """Register the saved model in `folder` as the next version of `name`, and return the version's URI.

    Before any file is stored, `announce` is called with words that say where they go.
    """
    experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _MODELS_EXPERIMENT
    folder = folder.absolute()
    with _using_store(project) as (location, cache):
        from fewface.pipeline.tracking.experiment import Experiment
        from fewface.pipeline.tracking.model_registry import add_model_version

        return add_model_version(Experiment(location, experiment, cache), folder, name, announce)


@contextmanager
def _using_store(project: Project) -> Iterator[tuple[StoreLocation, Store]]:
    """Lock the project's store, yield its location and the cache, and explain any failure in the block.

    For the project's own database, the block runs in the folder that holds it.
    """
    location = StoreLocation.of(project.home)
    # MLflow logs a traceback for a database error, and then raises the error too.
    logging.getLogger("mlflow.store.db.utils").addFilter(_has_no_traceback)
    try:
        with chdir(project.home if location.is_own else Path()):
            cache = (Project(Path()) if location.is_own else project).store
            cache.make_area("locks")
            cache.make_area("checks")
            with FileLock(cache.lock_file("mlflow")):
                if location.is_own:
                    ignore_in_git(Path(), f"{DATABASE}*")
                yield location, cache
    except TrackingError:
        raise
    except Exception as error:  # MLflow passes on whatever its database or HTTP client raises.
        raise explain(error, str(location)) from error


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _stamp(execution: TrackedRun) -> str:
    """Return a digest of an execution and the status of the project's own store, to record that it has it."""
    status = DATABASE.stat()
    return digest(
        execution.key, status.st_ino, status.st_size, status.st_ctime_ns, ARTIFACTS.stat().st_mtime_ns
    )


def _is_stamp_current(stamp_file: Path, execution: TrackedRun) -> bool:
    try:
        return stamp_file.read_bytes() == _stamp(execution).encode()
    except OSError:
        return False
