"""Choosing where runs are logged: on a tracking server, or in the project's own MLflow database."""

import os
import platform
import re
import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

from filelock import FileLock

from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import ignore_in_git, make_ignored_folder
from fewface.pipeline.cache.store import digest
from fewface.pipeline.project import Project
from fewface.pipeline.tracking.outcome import TrackedRun

# These are where `mlflow ui` looks when it is given no options.
_DATABASE = Path("mlflow.db")
_ARTIFACTS = Path("mlartifacts")
_MAX_ERROR_LENGTH = 160  # The characters of MLflow's own error that are shown.


class TrackingError(Exception):
    """MLflow could not be brought up to date."""


def mirror(execution: TrackedRun, files: dict[str, Path], experiment: str, project: Project) -> str:
    """Log a tree of runs, whose artifacts are in `files`, and return words that say where to see it.

    ``MLFLOW_TRACKING_URI`` names a server, and ``MLFLOW_EXPERIMENT_NAME`` replaces `experiment`.
    """
    server = os.environ.get("MLFLOW_TRACKING_URI")
    experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or experiment
    files = {name: path.absolute() for name, path in files.items()}
    start_time = project.store.plan_stamp.stat().st_mtime
    try:
        with FileLock(project.store.lock_file("mlflow")):
            if server:
                from fewface.pipeline.tracking.mirroring import ExperimentMirror

                project_id = digest(platform.node(), Path.home(), project.home.resolve())
                artifacts = None
                if server.startswith("sqlite:///"):
                    artifacts = Path(server.removeprefix("sqlite:///")).parent / _ARTIFACTS
                ExperimentMirror(server, experiment, project_id, artifacts).update(
                    execution, files, start_time
                )
            else:
                with chdir(project.home):
                    _mirror_locally(execution, files, experiment, start_time)
    except Exception as error:  # MLflow passes on whatever its database or HTTP client raises.
        target = f"the tracking server at {server}" if server else str(_DATABASE)
        first_line = str(error).partition("\n")[0][:_MAX_ERROR_LENGTH]
        raise TrackingError(
            _without_passwords(f"{target} failed ({type(error).__name__}: {first_line}).")
        ) from error
    location = "on the tracking server" if server else "(run `mlflow ui`)"
    return f"the experiment {experiment!r} {location}"


def _without_passwords(text: str) -> str:
    """Remove the user name and password from any URL in a text."""
    return re.sub(r"//[^/@\s]+@", "//", text)


def _mirror_locally(
    execution: TrackedRun, files: dict[str, Path], experiment: str, start_time: float
) -> None:
    """Log a tree of runs to the database in the current folder.

    Importing MLflow takes seconds. So a stamp records the execution and the database's status, and nothing is
    done while both are unchanged.
    """
    store = Project(Path()).store
    stamp_file = store.check_file("mlflow", experiment)

    def current_stamp() -> bytes:
        status = _DATABASE.stat()
        return digest(
            execution.key, status.st_ino, status.st_size, status.st_ctime_ns, _ARTIFACTS.stat().st_mtime_ns
        ).encode()

    ignore_in_git(Path(), f"{_DATABASE}*")
    with suppress(OSError):
        if stamp_file.read_bytes() == current_stamp():
            return
    from fewface.pipeline.tracking.mirroring import PROXIED_ARTIFACTS, ExperimentMirror

    if not _DATABASE.is_file() or not _DATABASE.stat().st_size:
        _create_database(store.make_area("tmp"), PROXIED_ARTIFACTS)
    make_ignored_folder(_ARTIFACTS)
    ExperimentMirror(f"sqlite:///{_DATABASE}", experiment, None, _ARTIFACTS).update(
        execution, files, start_time
    )
    write_if_changed(stamp_file, current_stamp())


def _create_database(scratch: Path, artifacts_uri: str) -> None:
    """Create the database in `scratch` and then move it here, since a half-created one never opens again."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory(prefix=f"{digest(_DATABASE.name)}.", dir=scratch) as folder:
        new_database = scratch / Path(folder).name / _DATABASE.name
        # An `MlflowClient` would put the project's path into its SQL as the location of the artifacts,
        # without escaping any quotes in it.
        SqlAlchemyStore(f"sqlite:///{new_database}", artifacts_uri).search_experiments()
        for journal in Path().glob(f"{_DATABASE}-*"):  # A deleted database may have left one behind.
            journal.unlink()
        # The cache may be on another disk, from which a move would not be atomic.
        staged = _DATABASE.with_name(f"{_DATABASE}.new")
        shutil.copyfile(new_database, staged)
        staged.replace(_DATABASE)
