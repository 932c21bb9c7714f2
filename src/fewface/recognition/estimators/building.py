"""Building the estimators that a method of a params file describes."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from fewface.classifiers.baselines.cosine import CosineClassifier
from fewface.errors import InputError, suggest
from fewface.features.base import FeatureLayout, Input
from fewface.features.joined import JoinedInput
from fewface.loading import import_object
from fewface.param_validation import ParameterError
from fewface.recognition.estimators.chain import EstimatorChain, Step
from fewface.recognition.estimators.fusion_member import FusionMember
from fewface.recognition.estimators.recipe import Recipe
from fewface.recognition.estimators.symbols import symbol_hint


def build_estimator_chain(
    recipe: Recipe, input: Input, folder: Path, seed: int = 0, widths: Sequence[int] = ()
) -> EstimatorChain:
    """Return the unfitted method. `seed` goes to every ``random_state`` that the recipe does not set.

    A transformer with no classifier after it gets cosine nearest neighbour. A fusion can only be fitted
    with `widths`, the number of columns of each input that it joins. A user's code is imported from `folder`.
    """
    params: dict[str, Any] = dict(recipe.params)
    steps = []
    if recipe.joins:
        assert isinstance(input, JoinedInput)
        params["members"] = list(_members(recipe, input, folder, seed, widths))
    for name, stage in recipe.transformers.items():
        # Parameters named like "pca__n_components" belong to that transformer.
        keys = [key for key in params if key.startswith(f"{name}__")]
        overrides = {key.partition("__")[2]: params.pop(key) for key in keys}
        steps.append(_make_step(stage.estimator, stage.params | overrides, folder, seed))
    last = _make_step(recipe.estimator, params, folder, seed)
    return _chain_of([*steps, last], input)


def chain_of_estimator(estimator: Any, input: Input, seed: int = 0) -> EstimatorChain:
    """Return an unfitted method of a clone of an estimator, as a params file with its settings would give."""
    try:
        estimator = clone(estimator)
    except TypeError:
        raise InputError(
            f"Give an estimator, such as fewface.CNRClassifier(), and not a {type(estimator).__name__}."
        ) from None
    current = estimator.get_params()
    fixed = [name for name in current if not _has_default_layout(estimator, current, name)]
    return _chain_of([Step(estimator.set_params(**_default_seeds(current, seed)), fixed)], input)


def _has_default_layout(estimator: Any, current: dict[str, Any], name: str) -> bool:
    """Return whether a parameter is one that the input's layout sets, and still has its default."""
    step, _, parameter = name.rpartition("__")
    if parameter not in FeatureLayout._fields:
        return False
    declared = inspect.signature(type(current[step] if step else estimator)).parameters.get(parameter)
    return declared is not None and np.array_equal(current[name], declared.default)


def _default_seeds(current: dict[str, Any], seed: int) -> dict[str, int]:
    """Return `seed` for each ``random_state`` among an estimator's parameters that is at a default."""
    return {
        name: seed
        for name, value in current.items()
        if name.rpartition("__")[2] == "random_state" and value in (None, 0)
    }


def _chain_of(steps: list[Step], input: Input) -> EstimatorChain:
    last = steps[-1]
    if not hasattr(last.estimator, "predict"):
        steps.append(Step(CosineClassifier()))
    for step in steps[:-1]:
        if not hasattr(step.estimator, "transform"):
            lacks = "neither predict nor transform" if step is last else "no transform"
            raise InputError(f"{type(step.estimator).__name__} has {lacks}.")
    return EstimatorChain([part for step in steps for part in step.unpacked()], input.row_layout)


def _members(
    recipe: Recipe, input: JoinedInput, folder: Path, seed: int, widths: Sequence[int]
) -> Iterator[tuple[FusionMember, slice]]:
    """Yield each member of a fusion, with the columns of the joined feature vectors that it gets."""
    start, remaining = 0, iter(widths or repeat(0))
    for member, member_input in zip(recipe.joins, input.inputs, strict=True):
        width = sum(islice(remaining, len(member_input.parts)))
        yield (
            FusionMember(build_estimator_chain(member, member_input, folder, seed), member_input),
            slice(start, start + width),
        )
        start += width


def _make_step(path: str, params: dict[str, Any], folder: Path, seed: int) -> Step:
    """Return a new estimator from the class, function or instance at `path`, with `params` set."""
    source = import_object(path, folder)
    constructor_params: dict[str, Any] = {}
    try:
        if inspect.isclass(source) or inspect.isfunction(source):
            arguments = inspect.signature(source).parameters
            constructor_params = {name: value for name, value in params.items() if name in arguments}
            source = source(**constructor_params)
        estimator = clone(source)
    except Exception as error:
        raise InputError(f"cannot make an estimator from {path}: {error}") from error
    current = estimator.get_params()
    for name in params.keys() - constructor_params.keys() - current.keys():
        hint = symbol_hint(name, current) or suggest(name, current)
        raise ParameterError(name, f"{path} has no such parameter. {hint}")
    changes = {
        name: value
        for name, value in (_default_seeds(current, seed) | params).items()
        if name not in constructor_params
    }
    return Step(estimator.set_params(**changes) if changes else estimator, list(params))
