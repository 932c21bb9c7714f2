"""Where results are mirrored: to a tracking server, or to the project's own MLflow database."""

import os
import platform
import re
import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

from filelock import FileLock

from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import ignore, keep_from_git
from fewface.pipeline.cache.store import digest
from fewface.pipeline.project import Project
from fewface.pipeline.tracking.outcome import Run

DATABASE, ARTIFACTS = Path("mlflow.db"), Path("mlartifacts")  # where a bare `mlflow ui` looks


class TrackingError(Exception):
    """MLflow could not be brought up to date."""


def mirror(execution: Run, files: dict[str, Path], experiment: str, project: Project) -> str:
    """Give an experiment this tree of runs, whose artifacts are in `files`, and say where to see them."""
    server = os.environ.get("MLFLOW_TRACKING_URI")
    experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or experiment
    files = {name: path.absolute() for name, path in files.items()}
    began = project.store.planned.stat().st_mtime
    try:
        with FileLock(project.store.lock("mlflow")):
            if server:
                from fewface.pipeline.tracking.mirroring import Mirror

                owner = digest(platform.node(), Path.home(), project.home.resolve())
                is_file = server.startswith("sqlite:///")
                served = Path(server.removeprefix("sqlite:///")).parent / ARTIFACTS if is_file else None
                Mirror(server, experiment, owner, served).update(execution, files, began)
            else:
                with chdir(project.home):
                    _mirror_locally(execution, files, experiment, began)
    except Exception as error:  # MLflow passes on whatever its database or HTTP client raises
        where = f"the tracking server at {server}" if server else str(DATABASE)
        reason = f"{where} failed ({type(error).__name__}: {str(error).partition(chr(10))[0][:160]})."
        raise TrackingError(re.sub(r"//[^/@\s]+@", "//", reason)) from error
    return f"the experiment {experiment!r} {'on the tracking server' if server else '(run `mlflow ui`)'}"


def _mirror_locally(execution: Run, files: dict[str, Path], experiment: str, began: float) -> None:
    """Importing MLflow takes seconds, so a stamp records that an untouched database has this execution."""
    store = Project(Path()).store
    stamp = store.note("mlflow", experiment)

    def state() -> bytes:
        info = DATABASE.stat()
        return digest(
            execution.key, info.st_ino, info.st_size, info.st_ctime_ns, ARTIFACTS.stat().st_mtime_ns
        ).encode()

    ignore(Path(), f"{DATABASE}*")
    with suppress(OSError):
        if stamp.read_bytes() == state():
            return
    from fewface.pipeline.tracking.mirroring import PROXIED, Mirror

    if not DATABASE.is_file() or not DATABASE.stat().st_size:
        _create_database(store.area("tmp"), PROXIED)
    keep_from_git(ARTIFACTS)
    Mirror(f"sqlite:///{DATABASE}", experiment, None, ARTIFACTS).update(execution, files, began)
    write_if_changed(stamp, state())


def _create_database(scratch: Path, artifacts: str) -> None:
    """A database that is interrupted while it is set up never opens again, so set it up elsewhere."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory(prefix=f"{digest(DATABASE.name)}.", dir=scratch) as folder:
        fresh = scratch / Path(folder).name / DATABASE.name
        # A client would put the project's path into its SQL as the artifacts' place, quotes and all.
        SqlAlchemyStore(f"sqlite:///{fresh}", artifacts).search_experiments()
        for leftover in Path().glob(f"{DATABASE}-*"):  # the journal of a deleted database
            leftover.unlink()
        staged = DATABASE.with_name(f"{DATABASE}.new")  # the cache may be on another disk
        shutil.copyfile(fresh, staged)
        staged.replace(DATABASE)
