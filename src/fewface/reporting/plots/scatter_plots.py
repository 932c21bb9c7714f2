"""Scatter plots of a method's accuracy at grid points that are scattered, as those of a random search are."""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import Figure, format_setting, parameter_label, sweep_key
from fewface.reporting.plots.colours import palette
from fewface.reporting.plots.lines import Axis, set_axis_scale
from fewface.reporting.plots.style import MARKERS, MIN_COLOUR_RANGE, Plot
from fewface.reporting.search_space import is_logarithmic, is_number, numeric_axes
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import file_stem
from fewface.reporting.text.wording import join_with_and, measure_name, photos_per_person, protocol_title

MAX_SERIES = 6  # The other hyperparameters get a legend if they have at most this many combinations.
_RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 10,
    "color": "red",
    "fillstyle": "none",
    "linestyle": "",
}


def point_accuracies(sweep: Sweep) -> NDArray[np.float64]:
    """Return the accuracy (%) at each grid point."""
    return np.asarray(100 * sweep.correct[:, sweep.probes.mated].mean(axis=1))


class SweepScatter:
    """One method's scattered grid points on the cases of one dataset and protocol.

    Two numeric hyperparameters span a plane, with accuracy as colour. Otherwise each gets a panel, with
    accuracy as height.
    """

    def __init__(self, study: Study, cases: list[Case], method: str) -> None:
        self._study, self._cases, self._method = study, cases, method
        self._sweeps = [case.sweeps[method] for case in cases]
        self._swept = [point for sweep in self._sweeps for point in sweep.swept]
        self._axes = numeric_axes(self._swept)
        self._names = list(dict.fromkeys(name for point in self._swept for name in point))
        self._others = [
            name
            for name in self._names
            if name not in self._axes and len({json.dumps(point.get(name)) for point in self._swept}) > 1
        ]
        self._quantity = f"{measure_name(cases[0])} (%)"

    def figure(self) -> Figure:
        """Return the figure, whose points file has every grid point with its exact values."""
        name = self._study.name(self._method)
        heading = f"{name}: {self._quantity} on {protocol_title(self._study, self._cases)}"
        panels = [photos_per_person(case.gallery_size) for case in self._cases]
        caption = (
            f"The {self._quantity} of {name} at each hyperparameter setting. The ringed point is the best on "
            "the test set, so its result is biased upwards."
        )
        all_placed = all(is_number(point.get(axis)) for point in self._swept for axis in self._axes)
        if len(self._axes) == 2 and all_placed:
            y, x = map(parameter_label, self._axes)
            plot = Plot(heading, panels, self._draw_planes, x, y, size=(3, 2.2), may_shrink=False)
            caption += " Each panel has its own colour scale."
            if self._others:
                caption += f" Each point shows the best result over {join_with_and(self._others)}."
        else:
            repeated = [panel for panel in panels for _ in self._axes]
            plot = Plot(heading, repeated, self._draw_profiles, y=self._quantity, size=(2.3, 2.1))
            if len(self._axes) > 1:
                caption += " Each panel shows the same settings against another hyperparameter."
            if not all_placed:
                caption += " A panel leaves out the settings that have no number for its hyperparameter."
        return plot.figure(
            file_stem(self._cases, "scatter", self._method),
            f"Each hyperparameter setting of {name}",
            caption,
            list(self._csv_rows(panels)),
            sweeps=tuple(sweep_key(case, self._method) for case in self._cases),
            collapsed=self._sweeps[0].variant_of in self._cases[0].sweeps,
        )

    def _csv_rows(self, panels: list[str]) -> Iterator[dict[str, Any]]:
        for panel, sweep in zip(panels, self._sweeps, strict=True):
            for n, (point, accuracy) in enumerate(zip(sweep.swept, point_accuracies(sweep), strict=True)):
                values = {name: point.get(name, "") for name in self._names}
                yield {
                    "panel": panel,
                    **values,
                    self._quantity: f"{accuracy:.6g}",
                    "best": n == sweep.best_test_point,
                }

    def _draw_planes(self, axes: list[Axes]) -> None:
        y, x = self._axes
        for ax, sweep in zip(axes, self._sweeps, strict=True):
            accuracies = point_accuracies(sweep)
            high = accuracies.max()
            low = min(accuracies.min(), high - MIN_COLOUR_RANGE)
            places = np.array([[point[x], point[y]] for point in sweep.swept], float)
            order = np.argsort(accuracies, kind="stable")  # Of points in one place, the best is drawn last.
            xs, ys = places[order].T
            dots = ax.scatter(
                xs,
                ys,
                28,
                accuracies[order],
                cmap="YlGnBu",
                vmin=low,
                vmax=high,
                edgecolors="0.3",
                linewidths=0.4,
            )
            ax.plot(*places[sweep.best_test_point], **_RING)
            ax.figure.colorbar(dots, ax=[ax], use_gridspec=False).set_label("%")
        for ax in axes:
            _fit_axis(ax, "x", self._axes[x])
            _fit_axis(ax, "y", self._axes[y])

    def _draw_profiles(self, axes: list[Axes]) -> None:
        series = list(dict.fromkeys(map(self._series_label, self._swept)))
        if len(series) > MAX_SERIES:
            series = [""]
        for ax, (sweep, name) in zip(axes, product(self._sweeps, self._axes), strict=True):
            xs = np.array([point[name] if is_number(point.get(name)) else np.nan for point in sweep.swept])
            accuracies = point_accuracies(sweep)
            for label, colour, marker in zip(series, palette(len(series)), MARKERS, strict=False):
                shown = [len(series) == 1 or self._series_label(point) == label for point in sweep.swept]
                ax.plot(xs[shown], accuracies[shown], marker, color=colour, label=label, fillstyle="none")
            ax.plot(xs[sweep.best_test_point], accuracies[sweep.best_test_point], **_RING)
            ax.set_xlabel(parameter_label(name))
            _fit_axis(ax, "x", self._axes[name])

    def _series_label(self, point: dict[str, Any]) -> str:
        return format_setting({name: point[name] for name in self._others if name in point})


def _fit_axis(ax: Axes, direction: Literal["x", "y"], values: list[float]) -> None:
    """Give an axis the scale that suits a hyperparameter's sorted values."""
    if not is_logarithmic(values):
        are_whole = all(isinstance(value, int) for value in values)
        set_axis_scale(ax, direction, Axis("", "integer" if are_whole else "linear"))
    elif values[0] > 0:
        set_axis_scale(ax, direction, Axis("", "log"))
    else:  # The axis is linear between 0 and the decade of the next value.
        axis, set_scale = (ax.xaxis, ax.set_xscale) if direction == "x" else (ax.yaxis, ax.set_yscale)
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(values[1])))
        axis.set_major_formatter("{x:g}")
