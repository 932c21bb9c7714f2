"""Bringing an MLflow experiment up to date with one execution's tree of runs."""

import json
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag, ViewType

from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.store import digest
from fewface.pipeline.tracking.outcome import DataInput, Run

PROXIED = "mlflow-artifacts:/"  # served by whoever serves the database, so that a project can move
KEY, OWNER, LEVEL, NUMBER = (f"fewface.{name}" for name in ("key", "project", "level", "execution"))
PARENT = "mlflow.parentRunId"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # the page of runs, not of traces
MAX_NAME = 230


class Mirror:
    """On a shared server, only the runs of `owner` are ever changed. In a project's own database, all may be.

    `served` is the folder from which `mlflow ui` serves the artifacts of a database that is opened directly.
    """

    def __init__(self, uri: str, experiment: str, owner: str | None, served: Path | None) -> None:
        self._client, self._owner, self._served = MlflowClient(uri), owner, served
        found = self._client.get_experiment_by_name(experiment)
        if found is None:
            self._id = self._client.create_experiment(
                experiment, PROXIED if served else None, EXPERIMENT_TAGS
            )
        else:
            self._id = found.experiment_id
            if found.lifecycle_stage == "deleted":
                self._client.restore_experiment(self._id)
        self._own: dict[str, Any] = {}
        self._tags: dict[str, str] = {}
        self._files: dict[str, Path] = {}
        self._starts: dict[str, int] = {}

    def update(self, execution: Run, files: dict[str, Path], began: float) -> None:
        """`files` gives each artifact's place on disk, and `began` is when the execution did."""
        logged: list[Any] = []
        page = None
        while page is None or page.token:
            page = self._client.search_runs(
                [self._id], run_view_type=ViewType.ALL, page_token=page.token if page is not None else None
            )
            logged += page
        active = [run for run in logged if run.info.lifecycle_stage == "active" and KEY in run.data.tags]
        same = next((run for run in active if run.data.tags[KEY] == execution.key), None)
        if same and self._owner:  # equal to the last digit of every time, so the project was moved or copied
            self._owner = same.data.tags.get(OWNER, self._owner)
        self._own = {
            run.data.tags[KEY]: run for run in active if self._owner in (None, run.data.tags.get(OWNER))
        }
        wanted = [run.key for run in execution.by_level()]
        for key in self._own.keys() - wanted:
            if self._own[key].info.status == "RUNNING":  # begun by a run that was stopped
                self._client.delete_run(self._own[key].info.run_id)
        latest = max((int(run.data.tags.get(NUMBER, 0)) for run in logged), default=0)
        self._tags = (
            _git_commit() | {"mlflow.source.name": "fewface"} | ({OWNER: self._owner} if self._owner else {})
        )
        self._tags[NUMBER] = same.data.tags[NUMBER] if same else str(latest + 1)
        # MLflow lists the newest first, a page at a time: so the methods, as ranked, before any grid point.
        self._files, self._starts = files, {key: int(1000 * began) - i for i, key in enumerate(wanted)}
        self._log(execution.model_copy(update={"seconds": time.time() - began}), None)

    def _log(self, run: Run, parent: str | None) -> None:
        """A run is finished last, so one that is not gets all that it lacks the next time."""
        client, tags = self._client, {PARENT: parent} if parent else {}
        logged = self._own.get(run.key) or client.create_run(
            self._id,
            self._starts[run.key],
            run.tags
            | self._tags
            | tags
            | {KEY: run.key, LEVEL: run.level, "mlflow.note.content": run.description[:5000]},
            _name(run, self._tags[NUMBER]),
        )
        info, data, unfinished = logged.info, logged.data, logged.info.status == "RUNNING"
        now = time.time_ns() // 1_000_000  # of a metric's values, MLflow shows the latest
        metrics = [
            Metric(_valid(k), v, now, 0) for k, v in run.metrics.items() if data.metrics.get(_valid(k)) != v
        ]
        params = [Param(_valid(k), v) for k, v in run.params.items() if _valid(k) not in data.params]
        moved = [RunTag(k, v) for k, v in tags.items() if data.tags.get(k) != v]
        if metrics or params or moved:
            client.log_batch(info.run_id, metrics, params, moved)
        if unfinished:
            client.log_inputs(info.run_id, list(map(_input, run.data)))
        for child in run.children:
            self._log(child, info.run_id)
        for name in run.artifacts:
            if self._served and info.artifact_uri.startswith(PROXIED):
                place = self._served / info.artifact_uri.removeprefix(PROXIED).lstrip("/") / name
                write_if_changed(place, self._files[name].read_bytes())
            elif unfinished:
                client.log_artifact(info.run_id, str(self._files[name]), name.rpartition("/")[0] or None)
        if unfinished or metrics:
            client.set_terminated(info.run_id, end_time=info.start_time + max(1, round(1000 * run.seconds)))


def _name(run: Run, number: str) -> str:
    """The number is that of the execution which first gave the run."""
    name = run.name if len(run.name) <= MAX_NAME else f"{run.name[:MAX_NAME]}…{digest(run.name)[:6]}"
    return f"#{number} {name}"


def _input(data: DataInput) -> DatasetInput:
    source = json.dumps({"tags": data.about})
    dataset = Dataset(data.name[:500], data.digest[:32], "code", source, profile=json.dumps(data.about))
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "evaluation")])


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
