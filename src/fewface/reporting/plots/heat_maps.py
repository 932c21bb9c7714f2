"""Heat maps of a method's accuracy at each of its grid points."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import Figure, parameter_label, round_setting, sweep_key
from fewface.reporting.plots.scatter_plots import SweepScatter, point_accuracies
from fewface.reporting.plots.search_curves import list_search_curves
from fewface.reporting.plots.style import MIN_COLOUR_RANGE, Plot
from fewface.reporting.search_space import is_number, is_scattered
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import file_stem
from fewface.reporting.text.wording import measure_name, photos_per_person, protocol_title

MAX_LABELLED_CELLS = 8  # With more cells along a side, only some ticks and the best cell have room for text.


class _Layout(NamedTuple):
    """The hyperparameters along the axes of a heat map, and their values as text."""

    x_param: str
    x_values: list[str]
    y_param: str | None  # None if only one hyperparameter varies.
    y_values: list[str]

    def cell(self, params: dict[str, Any]) -> tuple[int, int]:
        """Return the row and the column of a grid point."""
        row = self.y_values.index(_value_text(params[self.y_param])) if self.y_param else 0
        return row, self.x_values.index(_value_text(params[self.x_param]))


class _Panel(NamedTuple):
    """The heat map of one case."""

    accuracy: NDArray[np.float64]  # (rows, columns), in percent. It is NaN where no grid point has a result.
    best_cell: tuple[int, int]


def heat_maps(study: Study, cases: list[Case]) -> Iterator[Figure]:
    """Yield a heat map for each method that sweeps a hyperparameter, all on one colour scale.

    A search that sweeps its iteration limit gets search curves instead, and scattered points get a scatter
    plot.
    """
    searches = {curve.sweep.name for case in cases for curve in list_search_curves(case)}
    to_draw = []
    accuracies: list[float] = []
    for method in study.methods:
        its_cases = [case for case in cases if method in case.sweeps and case.sweeps[method].can_meet_fpir]
        if method in searches or not its_cases:
            continue
        swept = [params for case in its_cases for params in case.sweeps[method].swept]
        if is_scattered(swept):
            yield SweepScatter(study, its_cases, method).figure()
        elif values := _swept_values(swept):
            to_draw.append((method, its_cases, values))
            for case in its_cases:
                accuracies.extend(point_accuracies(case.sweeps[method]))
    for method, its_cases, values in to_draw:
        highest = max(accuracies)
        colour_range = min(*accuracies, highest - MIN_COLOUR_RANGE), highest
        yield _heat_map(study, its_cases, method, values, colour_range)


def _swept_values(swept: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Return the values of each hyperparameter that varies and is set at every grid point, λ and σ first."""
    shared = [name for name in swept[0] if all(name in point for point in swept)]
    shared.sort(key=lambda name: name not in ("ridge", "locality"))
    values = {}
    for name in shared:
        listed = [point[name] for point in swept]
        in_order = sorted(listed) if all(map(is_number, listed)) else listed
        values[name] = list(dict.fromkeys(map(_value_text, in_order)))
    return {name: options for name, options in values.items() if len(options) > 1}


def _value_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).strip('"')


def _tick_label(value_text: str) -> str:
    """Shorten the long floats in a value's text."""
    return re.sub(r"\d+\.\d{5,}(e-?\d+)?", lambda number: str(round_setting(float(number[0]))), value_text)


def _heat_map(
    study: Study,
    cases: list[Case],
    method: str,
    values: dict[str, list[str]],
    colour_range: tuple[float, float],
) -> Figure:
    """Return one method's figure, with a panel for each case and the first two of `values` as its axes."""
    params = list(values)
    if len(params) == 1:
        layout = _Layout(params[0], values[params[0]], None, [])
    else:
        layout = _Layout(params[1], values[params[1]], params[0], values[params[0]])
    panels = [_panel(case.sweeps[method], layout) for case in cases]

    def draw(axes: list[Axes]) -> None:
        for ax, panel in zip(axes, panels, strict=True):
            mesh = _draw_panel(ax, panel, layout, colour_range)
        bar = axes[0].figure.colorbar(mesh, ax=axes, aspect=(18 if layout.y_param else 6) * len(axes) ** 0.5)
        bar.set_label("%")

    name = study.name(method)
    quantity = f"{measure_name(cases[0])} (%)"
    plot = Plot(
        f"{name}: {quantity} on {protocol_title(study, cases)}",
        [photos_per_person(case.gallery_size) for case in cases],
        draw,
        x=parameter_label(layout.x_param),
        y=parameter_label(layout.y_param) if layout.y_param else "",
        size=(2.5, 0.65 + 0.27 * min(len(panels[0].accuracy), MAX_LABELLED_CELLS)),
        may_shrink=False,
    )
    caption = (
        f"The {quantity} of {name} at each hyperparameter setting. The outlined cell is the best on the test "
        "set, so its result is biased upwards. The heat maps of this section share one colour scale."
    )
    if len(params) > 2:
        caption += f" Each cell shows the best result over {', '.join(params[2:])}."
    return plot.figure(
        file_stem(cases, "heatmap", method),
        f"Each hyperparameter setting of {name}",
        caption,
        [row for case, panel in zip(cases, panels, strict=True) for row in _csv_rows(case, panel, layout)],
        sweeps=tuple(sweep_key(case, method) for case in cases),
        collapsed=cases[0].sweeps[method].variant_of in cases[0].sweeps,
    )


def _panel(sweep: Sweep, layout: _Layout) -> _Panel:
    """Arrange a sweep's accuracies in a grid. A cell that several grid points share holds their highest."""
    grid = np.full((len(layout.y_values) or 1, len(layout.x_values)), np.nan)
    for params, accuracy in zip(sweep.swept, point_accuracies(sweep), strict=True):
        cell = layout.cell(params)
        grid[cell] = np.fmax(grid[cell], accuracy)
    return _Panel(grid, layout.cell(sweep.swept[sweep.best_test_point]))


def _csv_rows(case: Case, panel: _Panel, layout: _Layout) -> Iterator[dict[str, Any]]:
    for row, column in np.argwhere(~np.isnan(panel.accuracy)).tolist():
        cells = {"panel": photos_per_person(case.gallery_size), layout.x_param: layout.x_values[column]}
        if layout.y_param:
            cells[layout.y_param] = layout.y_values[row]
        cells[f"{measure_name(case)} (%)"] = f"{panel.accuracy[row, column]:.6g}"
        yield {**cells, "best": (row, column) == panel.best_cell}


def _draw_panel(ax: Axes, panel: _Panel, layout: _Layout, colour_range: tuple[float, float]) -> QuadMesh:
    """Draw one heat map, and return its mesh for the colour bar."""
    grid = panel.accuracy
    mesh = ax.pcolormesh(grid, cmap="YlGnBu", vmin=colour_range[0], vmax=colour_range[1])
    best_row, best_column = panel.best_cell
    ax.add_patch(
        Rectangle((best_column, best_row), 1, 1, fill=False, color="red", lw=1.6, clip_on=False, zorder=3)
    )
    dark_from = np.interp(0.55, (0, 1), colour_range)
    text_style: dict[str, Any] = {"size": 7, "ha": "center", "va": "center", "in_layout": False}
    for row, column in np.argwhere(~np.isnan(grid)).tolist():
        if max(grid.shape) <= MAX_LABELLED_CELLS or (row, column) == panel.best_cell:
            colour = "white" if grid[row, column] > dark_from else "black"
            ax.text(column + 0.5, row + 0.5, f"{grid[row, column]:.1f}", color=colour, **text_style)
    x_characters = max(6, 40 // len(layout.x_values))
    for axis, labels, characters in (
        (ax.xaxis, layout.x_values, x_characters),
        (ax.yaxis, layout.y_values, 14),
    ):
        step = 1 + len(labels) // (MAX_LABELLED_CELLS + 1)
        texts = [
            textwrap.fill(_tick_label(label), characters, max_lines=3, placeholder="…") for label in labels
        ]
        axis.set_ticks(np.arange(len(labels))[::step] + 0.5, texts[::step])
    ax.grid(False)
    return mesh
