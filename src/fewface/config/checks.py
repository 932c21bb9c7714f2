"""Checking, before any job runs, that each grid point of a params file can be built."""

import inspect
import re
from typing import Any

from fewface.config.grid_points import GridPoint, place_of_parameter
from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.param_validation import ParameterError, check_params
from fewface.recognition.estimators.building import build_estimator_chain
from fewface.recognition.estimators.chain import EstimatorChain


def build_checked_model(point: GridPoint, file: ParamsFile) -> EstimatorChain:
    """Build a grid point's unfitted model, and check its hyperparameters and that it suits its features.

    A problem raises an `InputError` that points at the responsible line of the params file.
    """
    for member in point.members:
        if not build_checked_model(member, file).has_scores:
            problem = f"{member.method} scores only its best match, not every person, so it cannot be joined."
            raise file.error(("methods", point.method, "joins"), problem)
    if point.input.user_code_paths:
        with file.errors_at("inputs", point.input_name):
            point.input.extractor(file.folder)
    try:
        model = build_estimator_chain(point.recipe, point.input, file.folder, file.params.seed)
        for step in model.steps:
            for part in (step.estimator, *step.estimator.get_params().values()):
                if hasattr(part, "get_params") and not inspect.isclass(part):
                    _check_hyperparameters(part)
    except ParameterError as error:
        place = place_of_parameter(file, point.method, error.name)
        raise file.error(place, error.problem if len(place) > 2 else str(error)) from None
    except InputError as error:
        raise file.error(("methods", point.method, "estimator"), str(error)) from None
    with file.errors_at("methods", point.method, "input"):
        model.steps[0].clone_for_layout(model.layout)
    return model


def _check_hyperparameters(estimator: Any) -> None:
    """Raise `ParameterError` if a fewface or scikit-learn estimator has an invalid hyperparameter."""
    if type(estimator).__module__.startswith("fewface."):
        check_params(estimator)
    elif hasattr(estimator, "_parameter_constraints"):  # scikit-learn's only public check is `fit`.
        try:
            estimator._validate_params()
        except ValueError as error:
            parameter = re.search(r"'(\w+)' parameter", str(error))
            raise ParameterError(parameter[1] if parameter else "params", str(error)) from None
