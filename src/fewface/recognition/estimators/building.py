"""Building the estimators that a method of a params file describes."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from sklearn.base import clone

from fewface.classifiers.baselines.cosine import CosineClassifier
from fewface.errors import InputError, suggest
from fewface.features.base import Input
from fewface.features.joined import Joined
from fewface.loading import load
from fewface.param_validation import ParameterError
from fewface.recognition.estimators.member import Member
from fewface.recognition.estimators.model import Model, Step
from fewface.recognition.estimators.recipe import Recipe


def build(recipe: Recipe, input: Input, folder: Path, seed: int = 0, widths: Sequence[int] = ()) -> Model:
    """Return the unfitted method. `seed` goes to every ``random_state`` that the recipe leaves alone.

    A transformer with no classifier after it gets cosine nearest neighbour. A method that joins others can
    only be fitted with the `widths` of its input's parts.
    """
    params: dict[str, Any] = dict(recipe.params)
    steps = []
    if recipe.joins:
        assert isinstance(input, Joined)
        params["members"] = list(_members(recipe, input, folder, seed, widths))
    for name, stage in recipe.transformers.items():
        swept = {
            key.partition("__")[2]: params.pop(key) for key in list(params) if key.startswith(f"{name}__")
        }
        steps.append(_make(stage.estimator, stage.params | swept, folder, seed))
    steps.append(last := _make(recipe.estimator, params, folder, seed))
    if not hasattr(last.estimator, "predict"):
        steps.append(Step(CosineClassifier()))
    for step in steps[:-1]:
        if not hasattr(step.estimator, "transform"):
            lacks = "neither predict nor transform" if step is last else "no transform"
            raise InputError(f"{type(step.estimator).__name__} has {lacks}.")
    return Model([part for step in steps for part in step.unpacked()], input.row_layout)


def _members(
    recipe: Recipe, input: Joined, folder: Path, seed: int, widths: Sequence[int]
) -> Iterator[tuple[Member, slice]]:
    start, remaining = 0, iter(widths or repeat(0))
    for member, member_input in zip(recipe.joins, input.inputs, strict=True):
        width = sum(islice(remaining, len(member_input.parts)))
        yield Member(build(member, member_input, folder, seed), member_input), slice(start, start + width)
        start += width


def _make(path: str, params: dict[str, Any], folder: Path, seed: int) -> Step:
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
    seeds = (k for k, v in current.items() if k.rpartition("__")[2] == "random_state" and v in (None, 0))
    changes = {k: v for k, v in (dict.fromkeys(seeds, seed) | params).items() if k not in direct}
    return Step(estimator.set_params(**changes) if changes else estimator, list(params))
