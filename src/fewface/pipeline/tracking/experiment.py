"""Opening an MLflow experiment, and finding where its runs' artifacts belong."""

import json
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import make_ignored_folder
from fewface.pipeline.cache.store import Store
from fewface.pipeline.tracking.database import make_artifact_uris_relative, prepare_database
from fewface.pipeline.tracking.location import ARTIFACTS, PROXIED_ARTIFACTS, StoreLocation

# This makes MLflow's UI open the experiment on its runs, and not on its traces.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


class Experiment:
    """An MLflow experiment, which is created or restored if need be. `cache` is the project's ``work/``."""

    def __init__(self, location: StoreLocation, name: str, cache: Store) -> None:
        prepare_database(location, cache.make_area("tmp"))
        self.location = location
        self.client = MlflowClient(location.uri)
        artifacts = make_ignored_folder(location.file.parent / ARTIFACTS) if location.file else None
        existing = self.client.get_experiment_by_name(name)
        if existing:
            self.id: str = existing.experiment_id
        else:
            # Projects in any folder open a shared database, so its artifacts need an absolute URI.
            shared_root = artifacts.absolute().as_uri() if artifacts else None
            root = PROXIED_ARTIFACTS if location.is_own else shared_root  # The former becomes relative below.
            self.id = self.client.create_experiment(name, root, _EXPERIMENT_TAGS)
        is_deleted = bool(existing and existing.lifecycle_stage == "deleted")
        if location.is_own:
            make_artifact_uris_relative()
            if is_deleted:
                self.client.restore_experiment(self.id)
        else:
            self._restore_without_runs(is_deleted, cache.check_file("deleted runs", location.uri, self.id))

    def runs(self, view: int = ViewType.ALL) -> list[Any]:
        """Return the experiment's runs, by default including the deleted ones."""
        runs: list[Any] = []
        token = None
        while True:
            page = self.client.search_runs([self.id], run_view_type=view, page_token=token)
            runs += page
            token = page.token
            if not token:
                return runs

    def artifact_folder(self, run_info: Any) -> Path | None:
        """Return the folder of a run's artifacts, or None if they are not on this machine."""
        uri = self._artifact_uri(run_info)
        if self.location.file and uri.startswith(PROXIED_ARTIFACTS):
            return self.location.file.parent / ARTIFACTS / uri.removeprefix(PROXIED_ARTIFACTS).lstrip("/")
        return (
            Path(local_file_uri_to_path(uri))
            if is_local_uri(uri, is_tracking_or_registry_uri=False)
            else None
        )

    def artifact_repository(self, run_info: Any) -> ArtifactRepository:
        """Return what uploads the artifacts of a run that has no `artifact_folder`."""
        return get_artifact_repository(self._artifact_uri(run_info), tracking_uri=self.location.uri)

    def _artifact_uri(self, run_info: Any) -> str:
        """Return a run's artifact URI. A relative one starts at the store's folder, which may not be ours."""
        uri: str = run_info.artifact_uri
        prefix = f"{ARTIFACTS}/"
        return PROXIED_ARTIFACTS + uri.removeprefix(prefix) if uri.startswith(prefix) else uri

    def _restore_without_runs(self, is_deleted: bool, pending: Path) -> None:
        """Restore the experiment if it is deleted, and leave its runs deleted.

        MLflow can only restore an experiment with all its runs, so they are deleted again. The file `pending`
        lists them until that is done, so that the next call finishes an interrupted one.
        """
        if is_deleted:
            write_if_changed(pending, json.dumps([run.info.run_id for run in self.runs()]))
            self.client.restore_experiment(self.id)
        if pending.is_file():
            active = {run.info.run_id for run in self.runs(ViewType.ACTIVE_ONLY)}
            for run_id in active.intersection(json.loads(pending.read_text())):
                self.client.delete_run(run_id)
            pending.unlink()
