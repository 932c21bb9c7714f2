"""Checking the methods of a params file before any job runs."""

import inspect
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fewface.config.estimators import FOLLOWS_TRANSFORMER, build
from fewface.config.params import ParamsFile
from fewface.config.schema import Method
from fewface.errors import InputError
from fewface.files import write_if_changed
from fewface.hints import ParameterError, check_params
from fewface.loading import locate
from fewface.pipeline.code import CodeIndex
from fewface.pipeline.store import Store, digest


@dataclass(frozen=True)
class Point:
    """One grid point of a method."""

    swept: dict[str, Any]
    recipe: dict[str, Any]
    code: str
    needs: dict[str, dict[str, Any]]  # precomputed arguments of fit, and the settings that make them


def recipes(method: Method) -> list[dict[str, Any]]:
    """One for each grid point."""
    base = method.model_dump(include={"estimator", "transformers"})
    return [base | {"params": method.params | swept} for swept in method.points()]


def code_digest(recipe: dict[str, Any], file: ParamsFile, code: CodeIndex) -> str:
    """A key for all the code that a recipe's estimator runs."""
    paths = [recipe["estimator"], *(stage["estimator"] for stage in recipe["transformers"].values())]
    if not recipe["estimator"].startswith("fewface."):
        paths.append(FOLLOWS_TRANSFORMER)
    located = [locate(path, file.folder) for path in paths]
    return digest([code.digest(name, folders=folders) for name, folders in located])


def grid_points(name: str, file: ParamsFile, code: CodeIndex, store: Store) -> list[Point]:
    """A method's checked grid points. Importing an estimator is slow, so a passed check is remembered."""
    method = file.params.methods[name]
    sweep = recipes(method)
    with file.at("methods", name, "estimator"):
        version = code_digest(sweep[0], file, code)
    key = digest(sweep, version, file.params.seed, code.digest(__name__))
    memo = store.area("checks") / f"{key}.json"
    needs = None
    with suppress(OSError, ValueError):
        needs = json.loads(memo.read_text())
    if needs is None:
        needs = [check_recipe(name, recipe, file) for recipe in sweep]
        write_if_changed(memo, json.dumps(needs))
    return [Point(s, r, version, n) for s, r, n in zip(method.points(), sweep, needs, strict=True)]


def check_recipe(name: str, recipe: dict[str, Any], file: ParamsFile) -> dict[str, Any]:
    """Refuse, at its place in the file, a recipe that cannot be built. Gives what it needs precomputed."""
    try:
        estimator = build(recipe, file.folder, file.params.seed)
        for part in (estimator, *estimator.get_params().values()):
            if hasattr(part, "get_params") and not inspect.isclass(part):
                _check_values(part)
    except ParameterError as error:
        method = file.params.methods[name]
        for position, grid in enumerate(method.grid):
            for key in grid:
                if error.name in (key, key.rpartition("__")[2]):
                    raise file.error(("methods", name, "grid", position, key), error.problem) from None
        if error.name in method.params:
            raise file.error(("methods", name, "params", error.name), error.problem) from None
        raise file.error(("methods", name), str(error)) from None
    except InputError as error:
        raise file.error(("methods", name, "estimator"), str(error)) from None
    return estimator.needs() if hasattr(estimator, "needs") else {}


def _check_values(estimator: Any) -> None:
    if type(estimator).__module__.startswith("fewface."):
        check_params(estimator)
    elif hasattr(estimator, "_parameter_constraints"):  # scikit-learn has no public check short of fit
        try:
            estimator._validate_params()
        except ValueError as error:
            named = re.search(r"'(\w+)' parameter", str(error))
            raise ParameterError(named[1] if named else "params", str(error)) from None
