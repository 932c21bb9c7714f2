"""The shape of a sweep, read from its grid points: whether they are scattered, and on which scales."""

import math
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_AXIS_VALUES = 3  # With fewer values, a hyperparameter is a choice between options, and has no interior.
MAX_LISTED_VALUES = 12  # More values than this, unevenly spaced, are taken to be drawn and not typed.
MIN_LOG_RATIO = 10  # A logarithmic axis spans at least this factor.

Setting = dict[str, Any]  # The swept hyperparameters of one grid point.


def is_number(value: Any) -> bool:
    """Return whether a hyperparameter's value has a place on an axis, which True and False do not."""
    return type(value) in (int, float) and math.isfinite(value)


def numeric_axes(swept: list[Setting]) -> dict[str, list[float]]:
    """Return the sorted numbers of each hyperparameter that takes at least `MIN_AXIS_VALUES` of them."""
    names = dict.fromkeys(name for point in swept for name in point)
    numbers = {name: sorted({point[name] for point in swept if is_number(point.get(name))}) for name in names}
    return {name: values for name, values in numbers.items() if len(values) >= MIN_AXIS_VALUES}


def is_scattered(swept: list[Setting]) -> bool:
    """Return whether grid points are scattered, as random ones are, and do not form a lattice.

    They are if one hyperparameter's values look drawn, or if two fill at most half of their combinations.
    """
    axes = numeric_axes(swept)
    for a, b in combinations(axes, 2):
        pairs = {
            (point[a], point[b]) for point in swept if is_number(point.get(a)) and is_number(point.get(b))
        }
        if pairs and 2 * len(pairs) <= len({x for x, _ in pairs}) * len({y for _, y in pairs}):
            return True
    return any(map(_look_drawn, axes.values()))


def _look_drawn(values: list[float]) -> bool:
    """Return whether sorted values are unevenly spaced, and either many or mostly of over two digits."""
    n_long = sum(float(f"{value:.2g}") != value for value in values)
    is_even = _unevenness(positions(values, values)) < 1e-3
    return not is_even and (len(values) > MAX_LISTED_VALUES or 2 * n_long > len(values))


def is_logarithmic(values: list[float]) -> bool:
    """Return whether sorted values span orders of magnitude, and lie more evenly on a logarithmic axis.

    A value of 0 is ignored.

    >>> is_logarithmic([0, 0.001, 0.02, 0.1, 3]), is_logarithmic([0.001, 0.6, 1.1, 1.4, 2])
    (True, False)
    """
    positive = np.array([value for value in values if value], float)
    if values[0] < 0 or positive[-1] < MIN_LOG_RATIO * positive[0]:
        return False
    return _unevenness(np.log(positive)) < _unevenness(positive)


def positions(chosen: ArrayLike, values: list[float]) -> NDArray[np.float64]:
    """Return where some numbers lie on the axis of sorted `values`, which runs from 0 to 1."""
    scaled = np.r_[values[0], values[-1], chosen].astype(float)
    if is_logarithmic(values):
        scaled = np.log(np.maximum(scaled, values[0] or values[1] / 10))  # 0 lies a decade below the others.
    return np.asarray((scaled[2:] - scaled[0]) / (scaled[1] - scaled[0]))


def _unevenness(values: NDArray[np.float64]) -> float:
    """Return the mean distance of sorted values from evenly spaced ones, as a share of their range."""
    return float(np.abs(values - np.linspace(values[0], values[-1], len(values))).mean() / np.ptp(values))
