"""Expanding the methods of a params file into their grid points."""

import itertools
import json
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from fewface.config.params import ParamsFile, Place, describe_validation_error
from fewface.features.base import INPUTS, Input
from fewface.features.joined import JoinedInput
from fewface.recognition.estimators.recipe import Recipe


@dataclass(frozen=True)
class GridPoint:
    """One grid point of a method: an input, and an estimator with all its hyperparameters set."""

    method: str
    swept: dict[str, Any]  # The values that the grid sets. A fusion also has "MEMBER.KEY" for its members'.
    recipe: Recipe
    input_name: str
    input: Input  # The input named `input_name`, with the grid's changes.
    members: tuple["GridPoint", ...] = ()  # For a fusion, one grid point of each member.


def expand_grid(file: ParamsFile, name: str) -> list[GridPoint]:
    """Return every grid point of the method `name`. Points with the same input share one `Input` object."""
    method = file.params.methods[name]
    if method.joins:
        return _fusion_points(file, name, method.joins)
    points = []
    inputs: dict[str, Input] = {}
    for swept in method.grid_points(file.params.seed):
        params = method.params | swept
        input_name = str(params.pop("input", method.input))
        file.require_known([input_name], file.params.inputs, *place_of_parameter(file, name, "input"))
        changes = {key: params.pop(key) for key in list(params) if key.startswith("input.")}
        input_key = json.dumps([input_name, changes])
        if input_key not in inputs:
            inputs[input_key] = _input_with_changes(file, name, input_name, changes)
        recipe = Recipe(estimator=str(method.estimator), transformers=method.transformers, params=params)
        points.append(GridPoint(name, swept, recipe, input_name, inputs[input_key]))
    return points


def _fusion_points(file: ParamsFile, name: str, member_names: list[str]) -> list[GridPoint]:
    """Return each grid point of a fusion combined with each choice of its members' grid points."""
    method = file.params.methods[name]
    points = []
    inputs: dict[tuple[int, ...], Input] = {}
    for members in itertools.product(*(expand_grid(file, member_name) for member_name in member_names)):
        parts = [member.input for member in members]
        joined = inputs.setdefault(
            tuple(map(id, parts)), JoinedInput.model_construct(kind="joined", inputs=parts)
        )
        input_name = " and ".join(member.input_name for member in members)
        members_swept = {
            f"{member.method}.{key}": value for member in members for key, value in member.swept.items()
        }
        for swept in method.grid_points(file.params.seed):
            recipe = Recipe(
                estimator=str(method.estimator),
                params=method.params | swept,
                joins=[member.recipe for member in members],
            )
            points.append(GridPoint(name, members_swept | swept, recipe, input_name, joined, members))
    return points


def list_used_inputs(file: ParamsFile) -> list[Input]:
    """Return the inputs of the file's methods, in the methods' order. A joined input gives its parts."""
    inputs = {}
    for name in file.params.methods:
        for point in expand_grid(file, name):
            inputs[id(point.input)] = point.input
    return [part for spec in inputs.values() for part in spec.parts]


def place_of_parameter(file: ParamsFile, method_name: str, parameter: str) -> Place:
    """Return where a method's `grid`, `ranges` or `params` sets a parameter, or else the method's place.

    A nested key, such as ``step__ridge``, also matches its last part.
    """
    method = file.params.methods[method_name]
    places: list[Place] = [("grid", index, key) for index, grid in enumerate(method.grid) for key in grid]
    places += [("ranges", key) for key in method.ranges]
    places += [("params", key) for key in method.params]
    for place in places:
        key = str(place[-1])
        if parameter in (key, key.rpartition("__")[2]):
            return ("methods", method_name, *place)
    return ("methods", method_name)


def _input_with_changes(
    file: ParamsFile, method_name: str, input_name: str, changes: dict[str, Any]
) -> Input:
    """Return a copy of an input with a method's ``input.KEY`` values applied and validated."""
    original = file.params.inputs[input_name]
    settings = original.model_dump()
    for key, value in changes.items():
        *section_names, setting_name = key.split(".")[1:]
        section: Any = settings
        for section_name in section_names:
            section = section.get(section_name)
            if not isinstance(section, dict):
                problem = f"the input {input_name!r} has no settings {section_name!r}."
                raise file.error(place_of_parameter(file, method_name, key), problem)
        section[setting_name] = value
    try:
        return INPUTS.classes[original.kind].model_validate(settings)
    except ValidationError as error:
        place, problem = describe_validation_error(error.errors()[0])
        # Blame the change to the invalid setting or, if there is none, the first change.
        blamed = [key for key in changes if key.split(".")[1:2] == list(place[:1])] or list(changes)
        raise file.error(
            place_of_parameter(file, method_name, blamed[0]), f"for the input {input_name!r}, {problem}"
        ) from None
