"""Adding a saved model, which holds face templates, to MLflow's model registry."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mlflow.exceptions import MlflowException

from fewface.files.gitignore import make_ignored_folder
from fewface.pipeline.tracking.experiment import Experiment
from fewface.pipeline.tracking.failures import without_passwords

_ARTIFACT_PATH = "model"


def add_model_version(experiment: Experiment, saved: Path, name: str, announce: Callable[[str], None]) -> str:
    """Store the folder `saved` in a new run, register it under `name`, and return the version's URI.

    `announce` is told where the files go, before they do. If registering fails, they are removed again.
    """
    client = experiment.client
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    run = client.create_run(experiment.id, tags={"mlflow.source.name": "fewface"}, run_name=name).info
    folder = experiment.artifact_folder(run)
    try:
        if folder:
            announce(f"the folder {folder.absolute()}, which only you can read and Git ignores")
            _copy_privately(saved, folder)
        else:
            announce(
                f"{experiment.location}, under {without_passwords(run.artifact_uri)}, "
                "where anyone with access can read them"
            )
            experiment.artifact_repository(run).log_artifacts(str(saved), _ARTIFACT_PATH)
        client.set_terminated(run.run_id)
        # Unlike the folder's path, this source stays valid when the project moves.
        version = client.create_model_version(name, f"runs:/{run.run_id}/{_ARTIFACT_PATH}", run.run_id)
    except BaseException:
        with suppress(Exception):  # The first error is the one to report.
            if folder:
                shutil.rmtree(folder)
            else:
                experiment.artifact_repository(run).delete_artifacts(_ARTIFACT_PATH)
        with suppress(Exception):
            client.delete_run(run.run_id)
        raise
    return f"models:/{name}/{version.version}"


def _copy_privately(saved: Path, folder: Path) -> None:
    """Copy a model into a run's new artifact folder, which Git ignores and only its owner may read."""
    folder.mkdir(mode=0o700, parents=True)
    make_ignored_folder(folder)
    shutil.copytree(saved, folder / _ARTIFACT_PATH)
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
