"""Bringing an MLflow experiment up to date with the tree of runs of one execution of the workflow."""

import json
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.store import digest
from fewface.pipeline.tracking.experiment import Experiment
from fewface.pipeline.tracking.outcome import TrackedDataset, TrackedRun

_KEY_TAG = "fewface.key"
_PROJECT_TAG = "fewface.project"
_LEVEL_TAG = "fewface.level"
_EXECUTION_TAG = "fewface.execution"  # The number of the execution that first logged a run.
_PARENT_TAG = "mlflow.parentRunId"
_LATEST_TAG = "fewface.latest"  # Whether a run belongs to its project's latest execution.
_SELECTED_TAG = "fewface.selected"
_DESCRIPTION_TAG = "mlflow.note.content"
_LINKS_HEADING = "\n\nPlots: "  # This starts the last paragraph of a grid point's description.
_REPORT = "report.html"
# Longer texts are shortened to fit MLflow's limits. Names leave room for an added number and hash.
_MAX_RUN_NAME = 230
_MAX_METRIC_NAME = 240
_MAX_DESCRIPTION = 4000
_MAX_DATASET_NAME = 500
_MAX_DATASET_DIGEST = 32


class ExperimentMirror:
    """Logs runs to one MLflow experiment.

    On a shared store, only the runs that are tagged with `project_id` are ever changed. In a project's own
    database that is None, and any run may be.
    """

    def __init__(self, experiment: Experiment, project_id: str | None) -> None:
        self._experiment = experiment
        self._client = experiment.client
        self._project_id = project_id
        # `update` sets these.
        self._logged_runs: dict[str, Any] = {}  # This project's active MLflow runs, by key.
        self._common_tags: dict[str, str] = {}
        self._files: dict[str, Path] = {}
        self._start_ms: dict[str, int] = {}

    def update(self, execution: TrackedRun, files: dict[str, Path], start_time: float) -> None:
        """Log whatever the experiment lacks of an execution's tree of runs, and mark it as the latest.

        `files` has the path of each artifact. `start_time` is when the execution began, as a Unix time.
        """
        all_runs = self._experiment.runs()
        active = [
            run for run in all_runs if run.info.lifecycle_stage == "active" and _KEY_TAG in run.data.tags
        ]
        project_runs = [run for run in active if self._project_id in (None, run.data.tags.get(_PROJECT_TAG))]
        if not project_runs and any(_is_latest_execution(run, execution.key) for run in active):
            return  # The key covers every timing, so this is a moved or copied project with nothing new.
        self._logged_runs = {run.data.tags[_KEY_TAG]: run for run in project_runs}
        keys = [run.key for run in execution.breadth_first()]
        reused = {self._logged_runs[key].info.run_id for key in keys if key in self._logged_runs}
        for run in project_runs:
            if run.info.run_id not in reused:
                self._retire(run)

        self._common_tags = _git_commit_tag() | {"mlflow.source.name": "fewface"}
        if self._project_id:
            self._common_tags[_PROJECT_TAG] = self._project_id
        highest = max((int(run.data.tags.get(_EXECUTION_TAG, 0)) for run in all_runs), default=0)
        identical = self._logged_runs.get(execution.key)
        self._common_tags[_EXECUTION_TAG] = (
            identical.data.tags[_EXECUTION_TAG] if identical else str(highest + 1)
        )
        self._files = files
        # MLflow lists the newest runs first, a page at a time. Each run starts a millisecond before the one
        # ahead of it, so the methods appear in their ranking's order, and before any grid point.
        self._start_ms = {key: int(1000 * start_time) - position for position, key in enumerate(keys)}
        self._log_run(execution.model_copy(update={"seconds": time.time() - start_time}), None, [])

    def _retire(self, logged: Any) -> None:
        """Record that a run is not part of the latest execution."""
        if logged.info.status == "RUNNING":  # A killed execution left it half logged.
            self._client.delete_run(logged.info.run_id)
        elif logged.data.tags.get(_LATEST_TAG) == "true":
            self._client.set_tag(logged.info.run_id, _LATEST_TAG, "false")

    def _log_run(self, run: TrackedRun, parent_id: str | None, links: list[str]) -> None:
        """Create or complete a run and its descendants. `links` lead to its ancestors' plots, in Markdown.

        A run is marked as finished last, so an interrupted one gets all that it lacks the next time.
        """
        logged = self._logged_runs.get(run.key)
        description = run.description[:_MAX_DESCRIPTION]
        if logged:  # The user may have edited it.
            description = logged.data.tags.get(_DESCRIPTION_TAG, description)
        current_tags = _current_tags(run, description, parent_id, links)
        logged = logged or self._create_run(run, current_tags)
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
        tags = [RunTag(name, value) for name, value in current_tags.items() if data.tags.get(name) != value]
        if metrics or params or tags:
            self._client.log_batch(info.run_id, metrics, params, tags)
        if is_unfinished:
            self._client.log_inputs(info.run_id, list(map(_dataset_input, run.datasets)))
        for child in run.children:
            self._log_run(child, info.run_id, self._plot_links(run, info.run_id) + links)
        for name in run.artifacts:
            if folder := self._experiment.artifact_folder(info):
                write_if_changed(folder / name, self._files[name].read_bytes())
            elif is_unfinished:
                self._experiment.artifact_repository(info).log_artifact(
                    str(self._files[name]), name.rpartition("/")[0] or None
                )
        if is_unfinished or metrics:
            duration_ms = max(1, round(1000 * run.seconds))
            self._client.set_terminated(info.run_id, end_time=info.start_time + duration_ms)

    def _plot_links(self, run: TrackedRun, run_id: str) -> list[str]:
        """Return links, within MLflow's UI, to a method's plots or to an execution's report."""
        page = f"#/experiments/{self._experiment.id}/runs/{run_id}/artifacts"
        if run.level == "method":
            return [f"[this method's grid]({page}/{quote(name)})" for name in run.artifacts]
        return [f"[the whole report]({page}/{_REPORT})"] if _REPORT in run.artifacts else []

    def _create_run(self, run: TrackedRun, current_tags: dict[str, str]) -> Any:
        tags = run.tags | self._common_tags | current_tags | {_KEY_TAG: run.key, _LEVEL_TAG: run.level}
        name = run.name
        if len(name) > _MAX_RUN_NAME:
            name = f"{name[:_MAX_RUN_NAME]}…{digest(name)[:6]}"
        name = f"#{self._common_tags[_EXECUTION_TAG]} {name}"
        return self._client.create_run(self._experiment.id, self._start_ms[run.key], tags, name)


def _is_latest_execution(logged: Any, key: str) -> bool:
    """Return whether a run is the finished execution with this key, and the latest of its project."""
    tags = logged.data.tags
    return (tags[_KEY_TAG], tags.get(_LATEST_TAG), logged.info.status) == (key, "true", "FINISHED")


def _current_tags(
    run: TrackedRun, description: str, parent_id: str | None, links: list[str]
) -> dict[str, str]:
    """Return the tags that change when a later execution reuses a run."""
    if links and run.level == "grid point":
        description = f"{description.partition(_LINKS_HEADING)[0]}{_LINKS_HEADING}{', and '.join(links)}."
    tags = {_LATEST_TAG: "true", _DESCRIPTION_TAG: description}
    if parent_id:
        tags[_PARENT_TAG] = parent_id
    if run.selected is not None:
        tags[_SELECTED_TAG] = str(run.selected).lower()
    return tags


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
