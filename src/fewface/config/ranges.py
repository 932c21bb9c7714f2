"""A method's `ranges`, from which grid points are sampled."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from fewface.settings import ParamsSection

_Bound = Annotated[float, Field(allow_inf_nan=False, ge=-1e15, le=1e15)]
_Bounds = tuple[_Bound, _Bound] | None
_RESOLUTION = 1000  # A value is rounded to the fewest digits that still divide its range this finely.


class ParameterRange(ParamsSection):
    """The distribution of one hyperparameter, between two bounds that are both included."""

    uniform: _Bounds = None
    loguniform: _Bounds = None
    integer: _Bounds = None
    loginteger: _Bounds = None

    @model_validator(mode="before")
    @classmethod
    def _require_one_kind(cls, data: Any) -> Any:
        if not isinstance(data, dict) or len(data) != 1 or not _is_pair(*data.values()):
            raise ValueError(
                f"give one of {', '.join(cls.model_fields)} with two bounds, as in {{uniform: [0, 2]}}"
            )
        return data

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        low, high = self._bounds
        if low >= high:
            raise ValueError("the first bound must be below the second")
        if self._is_logarithmic and low <= 0:
            raise ValueError("a logarithmic range must start above 0")
        if self._is_integer and (low % 1 or high % 1):
            raise ValueError("the bounds of an integer range must be whole numbers")
        return self

    @property
    def _bounds(self) -> tuple[float, float]:
        return next(filter(None, (self.uniform, self.loguniform, self.integer, self.loginteger)))

    @property
    def _is_logarithmic(self) -> bool:
        return bool(self.loguniform or self.loginteger)

    @property
    def _is_integer(self) -> bool:
        return bool(self.integer or self.loginteger)

    def quantile(self, share: float) -> float:
        """Return the value below which this share of the distribution lies.

        >>> ParameterRange(loguniform=[0.001, 10]).quantile(0.6), ParameterRange(integer=[1, 4]).quantile(0.6)
        (0.251, 3)
        """
        low, high = self._bounds
        end = high + 1 if self._is_integer else high  # Each integer has the interval up to the next.
        if self._is_logarithmic:
            span = math.log(end) - math.log(low)
            value = math.exp(math.log(low) + share * span)
            slope = value * span
        else:
            value = low + share * (end - low)
            slope = end - low
        if self._is_integer:
            return int(min(max(math.floor(value), low), high))
        return min(max(round(value, -math.floor(math.log10(slope / _RESOLUTION))), low), high)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def sample_ranges(ranges: dict[str, ParameterRange], n_samples: int, seed: int) -> list[dict[str, float]]:
    """Return the first points of a scrambled Halton sequence over the ranges, so more samples keep these.

    The order in which the ranges are written does not change the points.
    """
    from scipy.stats import qmc  # This import takes most of a second, and few params files need it.

    points = qmc.Halton(len(ranges), seed=seed).random(n_samples)
    axis_of = {name: axis for axis, name in enumerate(sorted(ranges))}
    return [{name: ranges[name].quantile(float(point[axis_of[name]])) for name in ranges} for point in points]
