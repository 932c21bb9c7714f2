"""Finding a model's files: in a folder that the user names, or in their cache."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from fewface.errors import InputError
from fewface.files.atomic import write_if_changed
from fewface.models.catalog import FaceModel

_CHECK = "check.json"


class Check(NamedTuple):
    """How a model in the cache did on this machine, with the figures in a sentence."""

    passed: bool
    outcome: str


def cache_of(model: FaceModel) -> Path:
    return models_folder() / model.name


def models_folder() -> Path:
    """Return the user's cache of face models, which `FEWFACE_MODELS` can move."""
    root = os.environ.get("FEWFACE_MODELS") or user_cache_path("fewface", appauthor=False) / "models"
    return Path(root).expanduser().absolute()


def last_check(model: FaceModel) -> Check | None:
    try:
        return Check(**json.loads((cache_of(model) / _CHECK).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def record_check(model: FaceModel, check: Check) -> None:
    write_if_changed(cache_of(model) / _CHECK, json.dumps(check._asdict()))


def files_of(model: FaceModel, weights: str | None = None, folder: Path = Path()) -> list[Path]:
    """The files that are there, in the catalog's order. Raises `InputError` if the model is not set up.

    `weights` is their folder, from `folder`. By default it is the one that the model's variable names or,
    without that, the cache, if the model has passed its check there.
    """
    get = f"`fewface models get {model.name}`"
    if weights not in (None, f"${model.variable}"):
        place = resolve(str(weights), folder)
    elif os.environ.get(model.variable):
        place = resolve(f"${model.variable}", folder)
    elif (check := last_check(model)) and check.passed:
        place = cache_of(model)
    else:
        state = "failed its check on this machine, and is not used" if check else "is not set up"
        raise InputError(f"The model {model.name} {state}. Run {get}.")
    if missing := [file.name for file in model.files if not (file.extra or (place / file.name).is_file())]:
        raise InputError(f"The weights of {model.name} are not in {place}: {', '.join(missing)}. See {get}.")
    require_package(model)
    return [place / file.name for file in model.files if (place / file.name).is_file()]


def require_package(model: FaceModel) -> None:
    if find_spec(model.package) is None:
        raise InputError(f"The model {model.name} needs its library. Install that with {model.install}.")


def damaged(model: FaceModel, file: Path) -> InputError:
    return InputError(f"The weights in {file.parent} are damaged. Run `fewface models get {model.name}`.")


def resolve(path: str, folder: Path) -> Path:
    expanded = os.path.expandvars(path.replace("\\", "/"))
    resolved = folder / Path(expanded).expanduser()
    if "$" in expanded and not resolved.exists():
        raise InputError(f"The weights are not set up: {path} uses an environment variable that is not set.")
    return resolved
