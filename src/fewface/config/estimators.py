"""Building the estimator that a method of a params file describes.

A *recipe* is a mapping with ``estimator``, ``transformers`` and ``params``, as in the file.
"""

import inspect
from pathlib import Path
from typing import Any

from fewface.errors import InputError, suggest
from fewface.hints import ParameterError
from fewface.loading import load

FOLLOWS_TRANSFORMER = "fewface.CosineClassifier"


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
