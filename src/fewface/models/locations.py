"""Finding a face model's files, either in a folder that the user names or in the cache."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from fewface.errors import InputError
from fewface.files.atomic import write_if_changed
from fewface.models.catalog import FaceModel

_SELF_TEST_FILE = "check.json"


class SelfTestResult(NamedTuple):
    """The result of a cached model's self-test on this machine."""

    passed: bool
    outcome: str  # A sentence for the user, with the figures or the error.


def model_cache_folder(model: FaceModel) -> Path:
    """Return the folder in the cache that holds a model's files."""
    return models_folder() / model.name


def models_folder() -> Path:
    """Return the user's cache of face models, which `FEWFACE_MODELS` can move."""
    root = os.environ.get("FEWFACE_MODELS") or user_cache_path("fewface", appauthor=False) / "models"
    return Path(root).expanduser().absolute()


def read_self_test_result(model: FaceModel) -> SelfTestResult | None:
    """Return the result of a model's last self-test, or None if there is no readable one."""
    try:
        return SelfTestResult(**json.loads((model_cache_folder(model) / _SELF_TEST_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def save_self_test_result(model: FaceModel, result: SelfTestResult) -> None:
    """Store the result of a self-test beside the model's files in the cache."""
    write_if_changed(model_cache_folder(model) / _SELF_TEST_FILE, json.dumps(result._asdict()))


def locate_model_files(model: FaceModel, weights: str | None = None, folder: Path = Path()) -> list[Path]:
    """Return a model's files in the catalogue's order, without the optional ones that are missing.

    `weights` names their folder, relative to `folder`. By default it is the folder in the model's environment
    variable or, if that is not set, the cache. Raise `InputError` if the model is not set up.
    """
    location = _weights_location(model, weights, folder)
    missing = [file.name for file in model.files if not (file.optional or (location / file.name).is_file())]
    if missing:
        raise InputError(
            f"The weights of {model.name} are not in {location}: {', '.join(missing)}. "
            f"See `fewface models get {model.name}`."
        )
    require_package(model)
    return [location / file.name for file in model.files if (location / file.name).is_file()]


def _weights_location(model: FaceModel, weights: str | None, folder: Path) -> Path:
    """Return the folder of a model's files. The cache counts only if the model has passed its self-test."""
    default = f"${model.environment_variable}"
    if weights not in (None, default):
        return resolve_weights_path(str(weights), folder)
    if os.environ.get(model.environment_variable):
        return resolve_weights_path(default, folder)
    self_test = read_self_test_result(model)
    if self_test and self_test.passed:
        return model_cache_folder(model)
    state = "failed its self-test on this machine, and is not used" if self_test else "is not set up"
    raise InputError(f"The model {model.name} {state}. Run `fewface models get {model.name}`.")


def require_package(model: FaceModel) -> None:
    """Raise `InputError` if the library that runs a model is not installed."""
    if find_spec(model.package) is None:
        raise InputError(f"The model {model.name} needs its library. Install that with {model.install}.")


def damaged_weights_error(model: FaceModel, file: Path) -> InputError:
    """Return the error to raise when a model's library cannot load `file`."""
    return InputError(f"The weights in {file.parent} are damaged. Run `fewface models get {model.name}`.")


def resolve_weights_path(path: str, folder: Path) -> Path:
    """Return a path with ``~`` and environment variables expanded. A relative one starts from `folder`.

    Raise `InputError` if it uses a variable that is not set.
    """
    expanded = os.path.expandvars(path.replace("\\", "/"))
    resolved = folder / Path(expanded).expanduser()
    if "$" in expanded and not resolved.exists():
        raise InputError(f"The weights are not set up: {path} uses an environment variable that is not set.")
    return resolved
