"""Building the estimator that a method of a params file describes.

A *recipe* is a mapping with ``estimator``, ``transformers`` and ``params``, as in the file.
"""

import inspect
import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from fewface.errors import InputError, suggest
from fewface.hints import ParameterError

FOLLOWS_TRANSFORMER = "fewface.CosineClassifier"


def locate(path: str, folder: Path) -> tuple[str, tuple[Path, ...]]:
    """Turn ``package.Name`` or ``file.py:Name`` into a dotted name, and the folders to import it from."""
    file, _, name = path.replace("\\", "/").rpartition(":")
    if not file.endswith(".py"):
        if path.endswith(".py"):
            raise InputError(f"name what to take from the file, as in '{path}:MyClassifier'.")
        return path.replace(":", "."), (folder,)
    source = folder / Path(file).expanduser()
    if not source.is_file():
        raise InputError(f"no such file: {source}")
    return f"{source.stem}.{name}", (source.parent,)


def load(path: str, folder: Path) -> Any:
    """Import the class, function or estimator that a path names."""
    dotted, folders = locate(path, folder)
    module, _, name = dotted.rpartition(".")
    if not module:
        raise InputError(
            f"{path!r} is not an import path, such as 'fewface.CNRClassifier' or 'mine.py:Mine'."
        )
    added = [str(place) for place in folders if str(place) not in sys.path]
    sys.path += added
    try:
        owner = import_module(module) if ".py:" in path else pkgutil.resolve_name(module)
    except Exception as error:
        raise InputError(f"cannot import {module!r}: {type(error).__name__}: {error}") from error
    if ".py:" in path and Path(getattr(owner, "__file__", None) or "").parent != folders[0]:
        raise InputError(f"another module is named {module!r} too. Rename the file.")
    if not hasattr(owner, name):
        public = [item for item in dir(owner) if not item.startswith("_")]
        raise InputError(f"{module} has no {name!r}. {suggest(name, public)}")
    return getattr(owner, name)


def build(recipe: dict[str, Any], folder: Path, seed: int = 0, **offered: Any) -> Any:
    """An unfitted classifier.

    `seed` and `offered`, such as ``image_shape``, go to every parameter of that name that the recipe
    leaves alone. A transformer with no classifier after it gets cosine nearest neighbour.
    """
    from sklearn.pipeline import Pipeline  # slow, and the planner seldom needs it

    stages = recipe["transformers"]
    for_stages = {k: v for k, v in recipe["params"].items() if k.partition("__")[0] in stages}
    steps = []
    for name, stage in stages.items():
        swept = {k.partition("__")[2]: v for k, v in for_stages.items() if k.startswith(f"{name}__")}
        steps.append((name, _make(stage["estimator"], stage["params"] | swept, folder, seed, offered)))
    own = {k: v for k, v in recipe["params"].items() if k not in for_stages}
    last = _make(recipe["estimator"], own, folder, seed, offered)
    if not hasattr(last, "predict"):
        steps.append(("features", last))
        last = load(FOLLOWS_TRANSFORMER, folder)()
    for name, step in steps:
        if not hasattr(step, "transform"):
            lacks = "neither predict nor transform" if name == "features" else "no transform"
            raise InputError(f"{type(step).__name__} has {lacks}.")
    return Pipeline([*steps, ("classifier", last)]) if steps else last


def _make(path: str, params: dict[str, Any], folder: Path, seed: int, offered: dict[str, Any]) -> Any:
    from sklearn.base import clone

    source = load(path, folder)
    direct: dict[str, Any] = {}
    try:
        if inspect.isclass(source) or inspect.isfunction(source):
            arguments = inspect.signature(source).parameters
            direct = {name: value for name, value in params.items() if name in arguments}
            source = source(**direct)
        estimator = clone(source)
    except Exception as error:
        raise InputError(f"cannot make an estimator from {path}: {error}") from error
    current = estimator.get_params()
    for name in params.keys() - direct.keys() - current.keys():
        raise ParameterError(name, f"{path} has no such parameter. {suggest(name, current)}")
    filled = {}
    for name, value in current.items():
        own_name = name.rpartition("__")[2]
        if own_name == "random_state" and value in (None, 0):
            filled[name] = seed
        elif own_name in offered:
            filled[name] = offered[own_name]
    changes = {name: value for name, value in (filled | params).items() if name not in direct}
    return estimator.set_params(**changes) if changes else estimator
