"""A method's grid points: each an input and an estimator."""

import itertools
import json
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from fewface.config.params import ParamsFile, Place, explained
from fewface.features.base import INPUTS, Input
from fewface.features.joined import Joined
from fewface.recognition.estimators.recipe import Recipe


@dataclass(frozen=True)
class Point:
    """`swept` is what the grid sets. `input` is the input named `input_name`, with the grid's changes."""

    method: str
    swept: dict[str, Any]
    recipe: Recipe
    input_name: str
    input: Input
    members: tuple["Point", ...] = ()  # of the methods that it joins


def points_of(file: ParamsFile, name: str) -> list[Point]:
    method, points = file.params.methods[name], []
    if method.joins:
        return _joining(file, name, method.joins)
    inputs: dict[str, Input] = {}
    for swept in method.points():
        params = method.params | swept
        input_name = str(params.pop("input", method.input))
        file.require_known([input_name], file.params.inputs, *place_of(file, name, "input"))
        changes = {key: params.pop(key) for key in list(params) if key.startswith("input.")}
        if (which := json.dumps([input_name, changes])) not in inputs:
            inputs[which] = _changed(file, name, input_name, changes)
        recipe = Recipe(estimator=str(method.estimator), transformers=method.transformers, params=params)
        points.append(Point(name, swept, recipe, input_name, inputs[which]))
    return points


def _joining(file: ParamsFile, name: str, joins: list[str]) -> list[Point]:
    """Each of its own grid points with each choice of its members' points."""
    method, points = file.params.methods[name], []
    inputs: dict[tuple[int, ...], Input] = {}
    for members in itertools.product(*(points_of(file, own) for own in joins)):
        parts = [member.input for member in members]
        joined = inputs.setdefault(tuple(map(id, parts)), Joined.model_construct(kind="joined", inputs=parts))
        theirs = {
            f"{member.method}.{key}": value for member in members for key, value in member.swept.items()
        }
        for swept in method.points():
            recipe = Recipe(
                estimator=str(method.estimator),
                params=method.params | swept,
                joins=[member.recipe for member in members],
            )
            names = " and ".join(member.input_name for member in members)
            points.append(Point(name, theirs | swept, recipe, names, joined, members))
    return points


def inputs_of(file: ParamsFile) -> list[Input]:
    """Those that the file's methods use, in their order."""
    points = (point for name in file.params.methods for point in points_of(file, name))
    return [
        part for spec in {id(point.input): point.input for point in points}.values() for part in spec.parts
    ]


def place_of(file: ParamsFile, name: str, key: str) -> Place:
    """Where a method sets a parameter, or else the method itself."""
    method = file.params.methods[name]
    places: list[Place] = [("grid", n, own) for n, grid in enumerate(method.grid) for own in grid]
    places += [("params", own) for own in method.params]
    matching = (place for place in places if key in (place[-1], str(place[-1]).rpartition("__")[2]))
    return ("methods", name, *next(matching, ()))


def _changed(file: ParamsFile, method: str, name: str, changes: dict[str, Any]) -> Input:
    settings = file.params.inputs[name].model_dump()
    for key, value in changes.items():
        *outer, last = key.split(".")[1:]
        section: Any = settings
        for part in outer:
            if not isinstance(section := section.get(part), dict):
                raise file.error(place_of(file, method, key), f"the input {name!r} has no settings {part!r}.")
        section[last] = value
    try:
        return INPUTS.classes[file.params.inputs[name].kind].model_validate(settings)
    except ValidationError as error:
        place, problem = explained(error.errors()[0])
        key = next((key for key in changes if key.split(".")[1:2] == list(place[:1])), next(iter(changes)))
        raise file.error(place_of(file, method, key), f"for the input {name!r}, {problem}") from None
