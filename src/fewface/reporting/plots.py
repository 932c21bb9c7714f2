"""Plots of accuracy for one dataset under one protocol."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from fewface.evaluation.case import Case
from fewface.reporting.canvas import finish, log_scale, panels, styles
from fewface.reporting.document import Figure, axis_label, number
from fewface.reporting.tables import TIMES, name_of, occlusion_curves
from fewface.reporting.wording import HELD_OUT, measure, photos, title_of

MAX_RANK = 20


def _values(swept: list[dict[str, Any]]) -> dict[str, list[str]]:
    """The values of each parameter that varies and is set at every grid point, λ and σ first."""
    shared = [name for name in swept[0] if all(name in point for point in swept)]
    shared.sort(key=lambda name: name not in ("ridge", "locality"))
    values = {name: list(dict.fromkeys(json.dumps(point[name]) for point in swept)) for name in shared}
    return {name: options for name, options in values.items() if len(options) > 1}


def heat_maps(cases: list[Case]) -> Iterator[Figure]:
    """Accuracy over two parameters, for each method that sweeps two and counts no distances."""
    for method in dict.fromkeys(sweep.name for case in cases for sweep in case.ranked):
        shown = [case for case in cases if method in case.sweeps]
        values = _values([point for case in shown for point in case.sweeps[method].swept])
        if len(values) < 2 or shown[0].sweeps[method].column("n_distances") is not None:
            continue
        down, across, *others = values
        axes = panels(len(shown), f"{method}: {measure(cases[0])} (%) on {title_of(cases)}")
        for ax, case in zip(axes, shown, strict=True):
            own = case.sweeps[method]
            grid = np.full((len(values[down]), len(values[across])), np.nan)
            for point, accuracy in zip(
                own.swept, own.correct[:, case.probes.known].mean(axis=1), strict=True
            ):
                cell = tuple(values[name].index(json.dumps(point[name])) for name in (down, across))
                grid[cell] = np.fmax(grid[cell], 100 * accuracy)
            high = np.nanmax(grid)
            low = min(np.nanmin(grid), high - 5)  # so that a flat map looks flat
            ax.imshow(grid, cmap="Blues", origin="lower", aspect="auto", vmin=low, vmax=high)
            for row, column in np.argwhere(~np.isnan(grid)):
                colour = "white" if grid[row, column] > low + 0.6 * (high - low) else "black"
                ax.text(column, row, f"{grid[row, column]:.1f}", ha="center", va="center", color=colour)
            ax.set_xticks(range(grid.shape[1]), [value.strip('"') for value in values[across]])
            ax.set_yticks(range(grid.shape[0]), [value.strip('"') for value in values[down]])
            ax.set(xlabel=axis_label(across), ylabel=axis_label(down), title=photos(case.gallery_size))
            ax.grid(False)
        rest = f" Each cell is the best over {', '.join(others)}." if others else ""
        caption = f"The {measure(cases[0])} of {method} on the test probes; its highest cell is optimistic."
        yield finish(axes, name_of(cases, "heatmap", method), caption + rest)


def cmc(cases: list[Case]) -> Iterator[Figure]:
    n_ranks = min(MAX_RANK, len(np.unique(cases[0].probes.person)))
    curves = [
        {s.name: curve for s in case.ranking if (curve := s.cmc(n_ranks)) is not None} for case in cases
    ]
    if any(curves):
        style = styles([name for own in curves for name in own])
        axes = panels(len(cases), f"Cumulative match on {title_of(cases)}", sharey=True)
        for ax, case, own in zip(axes, cases, curves, strict=True):
            for name, curve in own.items():
                ax.plot(range(1, n_ranks + 1), 100 * curve, label=name, markevery=3, **style[name])
            ax.set(xlabel="rank", ylabel="identified within rank (%)", title=photos(case.gallery_size))
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        caption = f"Closed-set CMC curves of the methods that score every person. {HELD_OUT}"
        yield finish(axes, name_of(cases, "cmc"), caption)


def accuracy_against_time(cases: list[Case]) -> Iterator[Figure]:
    if cases[0].timed and all(case.ranked for case in cases) and len(cases[0].ranked) > 1:
        style = styles([sweep.name for case in cases for sweep in case.ranking])
        axes = panels(len(cases), f"Accuracy and speed on {title_of(cases)}", sharey=True)
        for ax, case in zip(axes, cases, strict=True):
            for sweep in case.ranked:
                value, low, high = 100 * np.array(case.estimate(sweep.headline))
                time, look = sweep.ms_total[sweep.choice].mean(), style[sweep.name]
                ax.vlines(time, low, high, look["color"], linewidth=1)
                ax.scatter(time, value, color=look["color"], marker=look["marker"], label=sweep.name)
            ax.set(xlabel="ms a probe, features and method", ylabel=f"{measure(case)} (%)")
            ax.set(title=photos(case.gallery_size))
            log_scale(ax, "x")
        finding = max(sweep.ms_face_finding.max() for case in cases for sweep in case.ranked)
        beside = f" That takes up to {number(finding)} ms." if finding else ""
        caption = f"Bars are 95% intervals. {TIMES}{beside} {HELD_OUT}"
        yield finish(axes, name_of(cases, "speed"), caption)


def occlusion(cases: list[Case]) -> Iterator[Figure]:
    if curves := occlusion_curves(cases):
        which = list(dict.fromkeys((size, kind) for size, kind, _ in curves))
        style = styles([name for *_, name in curves])
        axes = panels(len(which), f"Synthetic occlusion on {title_of(cases)}", sharey=True)
        for (size, kind, name), curve in curves.items():
            ax = axes[which.index((size, kind))]
            ax.plot(100 * np.array([*curve]), 100 * np.array([*curve.values()]), label=name, **style[name])
            ax.set(xlabel="probe covered (%)", ylabel=f"{measure(cases[0])} (%)")
            ax.set(title=f"{kind}, {photos(size)}")
        yield finish(axes, name_of(cases, "occlusion"), f"The gallery is clean. {HELD_OUT}")
