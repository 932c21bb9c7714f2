"""Mirroring results to MLflow. Only numbers and settings are sent: no image, and no person's name."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from fewface.files import write_if_changed
from fewface.pipeline.project import Project
from fewface.pipeline.store import digest

DATABASE = Path("mlflow.db")  # where a bare `mlflow ui` looks
KEY_TAG = "fewface.key"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # the page of runs, not of traces

Run = dict[str, Any]  # key, name, params, metrics and tags


class TrackingError(Exception):
    """MLflow could not be brought up to date."""


def mirror(runs: list[Run], experiment: str, project: Project) -> str:
    """Give the experiment one finished run for each key, and say where to see them."""
    server = os.environ.get("MLFLOW_TRACKING_URI")
    try:
        with FileLock(project.store.lock("mlflow")):
            if server:
                _log_runs(runs, experiment, server)
            else:
                with chdir(project.home):
                    _mirror_locally(runs, experiment, Project(Path()))
    except Exception as error:  # MLflow passes on whatever its database or HTTP client raises
        where = f"the tracking server at {server}" if server else str(DATABASE)
        reason = f"{where} failed ({type(error).__name__}: {str(error).partition(chr(10))[0][:160]})."
        raise TrackingError(re.sub(r"//[^/@\s]+@", "//", reason)) from error
    view = "on the tracking server" if server else "(run `mlflow ui`)"
    return f"{len(runs):,} runs in the experiment {experiment!r} {view}"


def _mirror_locally(runs: list[Run], experiment: str, project: Project) -> None:
    """Importing MLflow takes seconds, so a stamp records that an untouched database has these runs."""
    stamp = project.store.note("mlflow", experiment)

    def state() -> bytes:
        info = DATABASE.stat()
        return digest([run["key"] for run in runs], info.st_ino, info.st_size, info.st_ctime_ns).encode()

    with suppress(OSError):
        if stamp.read_bytes() == state():
            return
    if not DATABASE.is_file() or not DATABASE.stat().st_size:
        _create_database(project.store.area("tmp"))
    _log_runs(runs, experiment, f"sqlite:///{DATABASE}")
    write_if_changed(stamp, state())


def _create_database(scratch: Path) -> None:
    """A database that is interrupted while it is set up never opens again, so set it up elsewhere."""
    from mlflow import MlflowClient

    with tempfile.TemporaryDirectory(prefix=f"{digest(DATABASE.name)}.", dir=scratch) as folder:
        fresh = scratch / Path(folder).name / DATABASE.name
        MlflowClient(f"sqlite:///{fresh}").search_experiments()
        for leftover in Path().glob(f"{DATABASE}-*"):  # the journal of a deleted database
            leftover.unlink()
        staged = DATABASE.with_name(f"{DATABASE}.new")  # the cache may be on another disk
        shutil.copyfile(fresh, staged)
        staged.replace(DATABASE)


def _log_runs(runs: list[Run], name: str, uri: str) -> None:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(name)
    if experiment is None:  # an absolute artifact path would break when the project moves
        artifacts = "mlflow-artifacts:/" if uri.startswith("sqlite") else None
        identifier = client.create_experiment(name, artifacts, EXPERIMENT_TAGS)
    else:
        identifier = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(identifier)
    known: dict[str | None, Any] = {}
    page = None
    while page is None or page.token:
        page = client.search_runs([identifier], page_token=page.token if page is not None else None)
        known |= {run.data.tags.get(KEY_TAG): run.info for run in page}
    wanted = {run["key"]: run for run in runs}
    for key, info in known.items():  # begun by a run that was stopped, and no longer asked for
        if key and key not in wanted and info.status != "FINISHED":
            client.delete_run(info.run_id)
    commit = _git_commit()
    for key, run in wanted.items():
        info = known.get(key)
        if info is None:
            tags = run["tags"] | commit | {KEY_TAG: key, "mlflow.source.name": "fewface"}
            info = client.create_run(identifier, tags=tags, run_name=run["name"]).info
        if info.status != "FINISHED":
            metrics = [Metric(_valid(k), v, info.start_time, 0) for k, v in run["metrics"].items()]
            params = [Param(_valid(k), str(v)) for k, v in run["params"].items()]
            client.log_batch(info.run_id, metrics, params)
            client.set_terminated(info.run_id)


def _valid(key: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", key)[:250]


def _git_commit() -> dict[str, str]:
    with suppress(OSError, subprocess.CalledProcessError):
        done = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True, check=True)
        return {"mlflow.source.git.commit": done.stdout.strip()}
    return {}
