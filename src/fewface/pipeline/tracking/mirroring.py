"""Bringing an MLflow experiment up to date with the tree of runs of one execution of the workflow."""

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
from fewface.pipeline.tracking.outcome import TrackedDataset, TrackedRun

# Artifacts under this URI are served by whoever serves the database, so the project's folder may move.
PROXIED_ARTIFACTS = "mlflow-artifacts:/"
_KEY_TAG = "fewface.key"
_PROJECT_TAG = "fewface.project"
_LEVEL_TAG = "fewface.level"
_EXECUTION_TAG = "fewface.execution"  # The number of the execution that first logged a run.
_PARENT_TAG = "mlflow.parentRunId"
# This makes MLflow's UI open the experiment on its runs, and not on its traces.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
# Longer texts are shortened to fit MLflow's limits. Names leave room for an added number and hash.
_MAX_RUN_NAME = 230
_MAX_METRIC_NAME = 240
_MAX_DESCRIPTION = 5000
_MAX_DATASET_NAME = 500
_MAX_DATASET_DIGEST = 32


class ExperimentMirror:
    """Logs runs to one MLflow experiment, which it creates or restores if need be.

    On a shared server, only the runs that are tagged with `project_id` are ever changed. In a project's own
    database that is None, and any run may be. For a database that is opened directly, `artifacts_folder` is
    where `mlflow ui` serves its artifacts from.
    """

    def __init__(
        self, uri: str, experiment: str, project_id: str | None, artifacts_folder: Path | None
    ) -> None:
        self._client = MlflowClient(uri)
        self._project_id = project_id
        self._artifacts_folder = artifacts_folder
        existing = self._client.get_experiment_by_name(experiment)
        if existing is None:
            location = PROXIED_ARTIFACTS if artifacts_folder else None
            self._experiment_id = self._client.create_experiment(experiment, location, _EXPERIMENT_TAGS)
        else:
            self._experiment_id = existing.experiment_id
            if existing.lifecycle_stage == "deleted":
                self._client.restore_experiment(self._experiment_id)
        # `update` sets these.
        self._logged_runs: dict[str, Any] = {}  # This project's active MLflow runs, by key.
        self._common_tags: dict[str, str] = {}
        self._files: dict[str, Path] = {}
        self._start_ms: dict[str, int] = {}

    def update(self, execution: TrackedRun, files: dict[str, Path], start_time: float) -> None:
        """Log whatever the experiment lacks of an execution's tree of runs.

        `files` has the path of each artifact. `start_time` is when the execution began, as a Unix time.
        """
        all_runs = self._fetch_all_runs()
        active = [
            run for run in all_runs if run.info.lifecycle_stage == "active" and _KEY_TAG in run.data.tags
        ]
        identical = next((run for run in active if run.data.tags[_KEY_TAG] == execution.key), None)
        if identical and self._project_id:
            # The key covers every timing, so only this project can have logged it, perhaps before it was
            # moved or copied.
            self._project_id = identical.data.tags.get(_PROJECT_TAG, self._project_id)
        self._logged_runs = {
            run.data.tags[_KEY_TAG]: run
            for run in active
            if self._project_id in (None, run.data.tags.get(_PROJECT_TAG))
        }
        keys = [run.key for run in execution.breadth_first()]
        for key in self._logged_runs.keys() - keys:
            if self._logged_runs[key].info.status == "RUNNING":  # A killed execution left it half logged.
                self._client.delete_run(self._logged_runs[key].info.run_id)

        self._common_tags = _git_commit_tag() | {"mlflow.source.name": "fewface"}
        if self._project_id:
            self._common_tags[_PROJECT_TAG] = self._project_id
        latest = max((int(run.data.tags.get(_EXECUTION_TAG, 0)) for run in all_runs), default=0)
        self._common_tags[_EXECUTION_TAG] = (
            identical.data.tags[_EXECUTION_TAG] if identical else str(latest + 1)
        )
        self._files = files
        # MLflow lists the newest runs first, a page at a time. Each run starts a millisecond before the one
        # ahead of it, so the methods appear in their ranking's order, and before any grid point.
        self._start_ms = {key: int(1000 * start_time) - position for position, key in enumerate(keys)}
        self._log_run(execution.model_copy(update={"seconds": time.time() - start_time}), parent_id=None)

    def _fetch_all_runs(self) -> list[Any]:
        """Return the experiment's runs, including the deleted ones."""
        runs: list[Any] = []
        token = None
        while True:
            page = self._client.search_runs(
                [self._experiment_id], run_view_type=ViewType.ALL, page_token=token
            )
            runs += page
            token = page.token
            if not token:
                return runs

    def _log_run(self, run: TrackedRun, parent_id: str | None) -> None:
        """Create or complete a run and its descendants.

        A run is marked as finished last, so an interrupted one gets all that it lacks the next time.
        """
        parent_tag = {_PARENT_TAG: parent_id} if parent_id else {}
        logged = self._logged_runs.get(run.key) or self._create_run(run, parent_tag)
        info, data = logged.info, logged.data
        is_unfinished = info.status == "RUNNING"
        now_ms = time.time_ns() // 1_000_000  # MLflow shows the latest of a metric's values.
        metrics = [
            Metric(_valid_name(name), value, now_ms, 0)
            for name, value in run.metrics.items()
            if data.metrics.get(_valid_name(name)) != value
        ]
        params = [
            Param(_valid_name(name), value)
            for name, value in run.params.items()
            if _valid_name(name) not in data.params
        ]
        # A grid point that an earlier execution has logged moves to its new parent.
        tags = [RunTag(name, value) for name, value in parent_tag.items() if data.tags.get(name) != value]
        if metrics or params or tags:
            self._client.log_batch(info.run_id, metrics, params, tags)
        if is_unfinished:
            self._client.log_inputs(info.run_id, list(map(_dataset_input, run.datasets)))
        for child in run.children:
            self._log_run(child, info.run_id)
        for name in run.artifacts:
            if self._artifacts_folder and info.artifact_uri.startswith(PROXIED_ARTIFACTS):
                folder = self._artifacts_folder / info.artifact_uri.removeprefix(PROXIED_ARTIFACTS).lstrip(
                    "/"
                )
                write_if_changed(folder / name, self._files[name].read_bytes())
            elif is_unfinished:
                self._client.log_artifact(
                    info.run_id, str(self._files[name]), name.rpartition("/")[0] or None
                )
        if is_unfinished or metrics:
            duration_ms = max(1, round(1000 * run.seconds))
            self._client.set_terminated(info.run_id, end_time=info.start_time + duration_ms)

    def _create_run(self, run: TrackedRun, parent_tag: dict[str, str]) -> Any:
        tags = run.tags | self._common_tags | parent_tag
        tags |= {
            _KEY_TAG: run.key,
            _LEVEL_TAG: run.level,
            "mlflow.note.content": run.description[:_MAX_DESCRIPTION],
        }
        name = run.name
        if len(name) > _MAX_RUN_NAME:
            name = f"{name[:_MAX_RUN_NAME]}…{digest(name)[:6]}"
        name = f"#{self._common_tags[_EXECUTION_TAG]} {name}"
        return self._client.create_run(self._experiment_id, self._start_ms[run.key], tags, name)


def _dataset_input(dataset: TrackedDataset) -> DatasetInput:
    entity = Dataset(
        name=dataset.name[:_MAX_DATASET_NAME],
        digest=dataset.digest[:_MAX_DATASET_DIGEST],
        source_type="code",
        source=json.dumps({"tags": dataset.profile}),
        profile=json.dumps(dataset.profile),
    )
    return DatasetInput(entity, [InputTag("mlflow.data.context", "evaluation")])


def _valid_name(name: str) -> str:
    """Return a name that MLflow allows for a metric or parameter. Different names stay different.

    >>> [_valid_name(name) for name in ("accuracy.glasses", "accuracy.age<30")]
    ['accuracy.glasses', 'accuracy.age_lt_30-efeabc']
    """
    allowed = re.sub(r"[^\w.\- ]", "_", name.replace("<", "_lt_").replace(">", "_gt_"))[:_MAX_METRIC_NAME]
    return name if allowed == name else f"{allowed}-{digest(name)[:6]}"


def _git_commit_tag() -> dict[str, str]:
    """Return MLflow's tag for the current Git commit, or no tag if there is none."""
    with suppress(OSError, subprocess.CalledProcessError):
        process = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True, check=True)
        return {"mlflow.source.git.commit": process.stdout.strip()}
    return {}
