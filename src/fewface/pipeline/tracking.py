"""Mirroring results to MLflow. Only numbers and settings are sent: no image, and no person's name."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from fewface.files import write_if_changed
from fewface.git import ignore
from fewface.pipeline.outcome import Run
from fewface.pipeline.project import Project
from fewface.pipeline.store import digest

DATABASE = Path("mlflow.db")  # where a bare `mlflow ui` looks
ARTIFACTS = "mlflow-artifacts:/"  # an absolute path would break when the project moves
KEY_TAG, OWNER_TAG = "fewface.key", "fewface.project"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # the page of runs, not of traces


class TrackingError(Exception):
    """MLflow could not be brought up to date."""


def mirror(runs: list[Run], experiment: str, project: Project) -> str:
    """Give the experiment one finished run for each key, and say where to see them."""
    server = os.environ.get("MLFLOW_TRACKING_URI")
    try:
        with FileLock(project.store.lock("mlflow")):
            if server:
                owner = digest(platform.node(), Path.home(), project.home.resolve())
                _log_runs(runs, experiment, server, owner)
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
        return digest(runs, info.st_ino, info.st_size, info.st_ctime_ns).encode()

    ignore(Path(), f"{DATABASE}*")
    with suppress(OSError):
        if stamp.read_bytes() == state():
            return
    if not DATABASE.is_file() or not DATABASE.stat().st_size:
        _create_database(project.store.area("tmp"))
    _log_runs(runs, experiment, f"sqlite:///{DATABASE}")
    write_if_changed(stamp, state())


def _create_database(scratch: Path) -> None:
    """A database that is interrupted while it is set up never opens again, so set it up elsewhere."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory(prefix=f"{digest(DATABASE.name)}.", dir=scratch) as folder:
        fresh = scratch / Path(folder).name / DATABASE.name
        # A client would put the project's path into its SQL as the artifacts' place, quotes and all.
        SqlAlchemyStore(f"sqlite:///{fresh}", ARTIFACTS).search_experiments()
        for leftover in Path().glob(f"{DATABASE}-*"):  # the journal of a deleted database
            leftover.unlink()
        staged = DATABASE.with_name(f"{DATABASE}.new")  # the cache may be on another disk
        shutil.copyfile(fresh, staged)
        staged.replace(DATABASE)


def _log_runs(runs: list[Run], name: str, uri: str, owner: str | None = None) -> None:
    """On a shared server, only the runs of `owner` are ever changed. In a project's database, all may be."""
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        artifacts = ARTIFACTS if uri.startswith("sqlite") else None
        identifier = client.create_experiment(name, artifacts, EXPERIMENT_TAGS)
    else:
        identifier = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(identifier)
    known: dict[str | None, list[Any]] = defaultdict(list)
    page = None
    while page is None or page.token:
        page = client.search_runs([identifier], page_token=page.token if page is not None else None)
        for logged in page:
            known[logged.data.tags.get(KEY_TAG)].append(logged)
    own = {
        key: run
        for key, same in known.items()
        for run in same
        if key and owner in (None, run.data.tags.get(OWNER_TAG))
    }
    for key in own.keys() - {run.key for run in runs}:
        if own[key].info.status != "FINISHED":  # begun by a run that was stopped, and no longer asked for
            client.delete_run(own[key].info.run_id)
    shared = _git_commit() | {"mlflow.source.name": "fewface"} | ({OWNER_TAG: owner} if owner else {})
    for run in runs:
        metrics = {_valid(name): value for name, value in run.metrics.items()}
        if any(
            same.info.status == "FINISHED" and metrics.items() <= same.data.metrics.items()
            for same in known[run.key]
        ):
            continue
        tags = run.tags | shared | {KEY_TAG: run.key}
        logged = own.get(run.key) or client.create_run(identifier, tags=tags, run_name=run.name)
        now = time.time_ns() // 1_000_000  # of a metric's values, MLflow shows the latest
        changed = [Metric(k, v, now, 0) for k, v in metrics.items() if logged.data.metrics.get(k) != v]
        params = [Param(_valid(k), v) for k, v in run.params.items() if _valid(k) not in logged.data.params]
        client.log_batch(logged.info.run_id, changed, params)
        client.set_terminated(logged.info.run_id)


def _valid(name: str) -> str:
    """A name that MLflow allows, and that no other name gives.

    >>> [_valid(name) for name in ("accuracy.glasses", "accuracy.age<30")]
    ['accuracy.glasses', 'accuracy.age_lt_30-efeabc']
    """
    allowed = re.sub(r"[^\w.\- ]", "_", name.replace("<", "_lt_").replace(">", "_gt_"))[:240]
    return name if allowed == name else f"{allowed}-{digest(name)[:6]}"


def _git_commit() -> dict[str, str]:
    with suppress(OSError, subprocess.CalledProcessError):
        done = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True, check=True)
        return {"mlflow.source.git.commit": done.stdout.strip()}
    return {}
