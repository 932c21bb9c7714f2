"""Accuracy at each of a method's grid points."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import Figure, axis_label, sweep_key
from fewface.reporting.plots.search_curves import curves_of
from fewface.reporting.plots.style import Plot
from fewface.reporting.study import Study
from fewface.reporting.tables.identification_tables import name_of
from fewface.reporting.text.wording import measure, photos, title_of

MAX_LABELLED = 8  # cells along a side


def heat_maps(study: Study, cases: list[Case]) -> Iterator[Figure]:
    """For each method that sweeps something, but for the searches that have curves. All share one scale."""
    searches = {curve.sweep.name for case in cases for curve in curves_of(case)}
    maps = {}
    for method in (method for method in study.methods if method not in searches):
        own = [case for case in cases if method in case.sweeps and case.sweeps[method].keeps_rate]
        if own and (values := _values([point for case in own for point in case.sweeps[method].swept])):
            maps[method] = own, values
    every = [a for method, (own, _) in maps.items() for case in own for a in _accuracies(case.sweeps[method])]
    for method, (own, values) in maps.items():
        low = min(*every, max(every) - 5)  # so that a flat map looks flat
        yield _heat_map(study, own, method, values, (low, max(every)))


def _values(swept: list[dict[str, Any]]) -> dict[str, list[str]]:
    """The values of each parameter that varies and is set at every grid point, λ and σ first."""
    shared = [name for name in swept[0] if all(name in point for point in swept)]
    shared.sort(key=lambda name: name not in ("ridge", "locality"))
    values = {name: list(dict.fromkeys(_text(point[name]) for point in swept)) for name in shared}
    return {name: options for name, options in values.items() if len(options) > 1}


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).strip('"')


def _accuracies(sweep: Sweep) -> NDArray[np.float64]:
    return np.asarray(100 * sweep.correct[:, sweep.probes.known].mean(axis=1))


def _heat_map(
    study: Study, cases: list[Case], method: str, values: dict[str, list[str]], scale: tuple[float, float]
) -> Figure:
    shown, others = list(values)[:2], list(values)[2:]
    down, across = [[], *(values[name] for name in shown)][-2:]
    grids, bests, points = [], [], []
    for case in cases:
        sweep, grid = case.sweeps[method], np.full((len(down) or 1, len(across)), np.nan)
        cells = [
            (0, *(values[name].index(_text(point[name])) for name in shown))[-2:] for point in sweep.swept
        ]
        for cell, accuracy in zip(cells, _accuracies(sweep), strict=True):
            grid[cell] = np.fmax(grid[cell], accuracy)
        grids.append(grid)
        bests.append(cells[sweep.best])
        points += [
            {"panel": photos(case.gallery_size)}
            | dict(zip(reversed(shown), (across[column], *down[row : row + 1]), strict=True))
            | {f"{measure(case)} (%)": f"{grid[row, column]:.6g}", "best": (row, column) == bests[-1]}
            for row, column in np.argwhere(~np.isnan(grid)).tolist()
        ]

    def draw(axes: list[Axes]) -> None:
        for ax, grid, (row, column) in zip(axes, grids, bests, strict=True):
            mesh = ax.pcolormesh(grid, cmap="YlGnBu", vmin=scale[0], vmax=scale[1])
            ax.add_patch(
                Rectangle((column, row), 1, 1, fill=False, color="red", lw=1.6, clip_on=False, zorder=3)
            )
            for cell in map(tuple, np.argwhere(~np.isnan(grid))):
                if max(grid.shape) <= MAX_LABELLED or cell == (row, column):
                    colour = "white" if grid[cell] > np.interp(0.55, (0, 1), scale) else "black"
                    place: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
                    ax.text(cell[1] + 0.5, cell[0] + 0.5, f"{grid[cell]:.1f}", color=colour, size=7, **place)
            for axis, labels, width in ((ax.xaxis, across, max(6, 40 // len(across))), (ax.yaxis, down, 14)):
                step = 1 + len(labels) // (MAX_LABELLED + 1)
                texts = [textwrap.fill(label, width, max_lines=3, placeholder="…") for label in labels]
                axis.set_ticks(np.arange(len(labels))[::step] + 0.5, texts[::step])
            ax.grid(False)
        bar = axes[0].figure.colorbar(mesh, ax=axes, aspect=(18 if down else 6) * len(axes) ** 0.5)
        bar.set_label("%")

    name, what = study.name(method), f"{measure(cases[0])} (%)"
    plot = Plot(
        f"{name}: {what} on {title_of(study, cases)}",
        [photos(case.gallery_size) for case in cases],
        draw,
        x=axis_label(shown[-1]),
        y=axis_label(shown[0]) if down else "",
        size=(2.5, 0.65 + 0.27 * min(len(down) or 1, MAX_LABELLED)),
        squeezes=False,
    )
    caption = (
        f"The {what} of {name} at each setting. The outlined cell is the best, and so is optimistic. "
        "The heat maps of this section share one scale."
    ) + f" Each cell is the best over {', '.join(others)}." * bool(others)
    return plot.figure(
        name_of(cases, "heatmap", method),
        f"Each setting of {name}",
        caption,
        points,
        sweeps=tuple(sweep_key(case, method) for case in cases),
        folded=cases[0].sweeps[method].variant_of in cases[0].sweeps,
    )
