"""Valid values of estimator parameters, stated once as type hints on ``__init__``.

`check_params` enforces them in ``fit``, and the planner enforces the same hints before any job runs.
"""

from functools import cache
from typing import Annotated, Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from fewface.errors import InputError, suggest

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]
Count = Annotated[int, Field(ge=1, strict=True)]
CountOrZero = Annotated[int, Field(ge=0, strict=True)]
Flag = Annotated[bool, Field(strict=True)]
Shape = tuple[Count, Count]


class ParameterError(InputError):
    """The parameter `name` has a value that is not allowed. `problem` says why."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = self.args

    def __str__(self) -> str:
        return f"{self.name}: {self.problem}"


def describe_invalid_value(error: Any) -> str:
    """Return a sentence for one item of a pydantic `ValidationError`'s ``errors()``."""
    value = error["input"]
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{value!r} is not valid. {suggest(value, choices)}"
    return f"{value!r} is not valid. {error['msg']}."


@cache
def _validators(cls: Any) -> dict[str, TypeAdapter[Any]]:
    """Return a validator for each parameter of the constructor that has a type hint."""
    hints = get_type_hints(cls.__init__, include_extras=True)
    config = ConfigDict(arbitrary_types_allowed=True)
    return {name: TypeAdapter(hint, config=config) for name, hint in hints.items() if name != "return"}


def _to_builtin(value: Any) -> Any:
    """Convert NumPy scalars and lists to the Python scalars and tuples that strict validation expects."""
    if isinstance(value, tuple | list):
        return tuple(_to_builtin(item) for item in value)
    return value.item() if isinstance(value, np.generic) else value


def check_params(estimator: Any) -> None:
    """Raise `ParameterError` for the first parameter that its type hint rules out."""
    for name, validator in _validators(estimator.__class__).items():
        try:
            validator.validate_python(_to_builtin(getattr(estimator, name)))
        except ValidationError as error:
            raise ParameterError(name, describe_invalid_value(error.errors()[0])) from None
