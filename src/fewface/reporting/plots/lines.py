"""Plots of one quantity against another, in which every line can be seen."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike, NDArray
from scipy import special

from fewface.reporting.document import Figure
from fewface.reporting.plots.style import Plot

STRETCHED = "Each panel has its own range, which is stretched where accuracy climbs towards 100%."


class Axis(NamedTuple):
    """`top` is for accuracies (%) that climb from far below, and stretches the last few points.

    `normal` is for rates (%) in normal deviates, on which normally distributed scores give a straight line.
    """

    label: str
    scale: Literal["linear", "whole", "log", "top", "normal"] = "linear"


@dataclass(frozen=True)
class Line:
    """Without `x` or without `y`, it is a level across its panel."""

    panel: str
    label: str
    x: ArrayLike | None
    y: ArrayLike | None
    style: dict[str, Any] = field(default_factory=dict)
    interval: tuple[ArrayLike, ArrayLike] | None = None  # of each y


def plot_lines(
    lines: list[Line], x: Axis, y: Axis, heading: str, name: str, title: str, caption: str, **more: Any
) -> Figure:
    panels = list(dict.fromkeys(line.panel for line in lines))

    def draw(axes: list[Axes]) -> None:
        drawn = []
        for ax, panel in zip(axes, panels, strict=True):
            drawn.append([_draw(ax, line) for line in lines if line.panel == panel])
        for ax in axes:
            _scale(ax, "x", x)
            _scale(ax, "y", y)
        for ax, own in zip(axes, drawn, strict=True):
            _uncover(ax, [line for line in own if line])

    points = [
        {"panel": line.panel, "series": line.label, x.label: _rounded(across), y.label: _rounded(up)}
        | dict(zip(("low", "high"), map(_rounded, ends), strict=False))
        for line in lines
        for across, up, *ends in np.broadcast(*map(np.array, (line.x, line.y, *(line.interval or ()))))
    ]
    caption += f" {STRETCHED}" * ("top" in (x.scale, y.scale))
    plot = Plot(heading, panels, draw, x.label, y.label, sharey=y.scale != "top")
    return plot.figure(name, title, caption, points, **more)


def _rounded(value: Any) -> str:
    return "" if value is None else f"{value:.6g}"


def _draw(ax: Axes, line: Line) -> Line2D | None:
    look: dict[str, Any] = {"label": line.label, "fillstyle": "none", **line.style}
    if line.x is None or line.y is None:
        level = ax.axhline if line.x is None else ax.axvline
        look["marker"] = ""
        level(np.ravel([line.y if line.x is None else line.x])[0], **look)
        return None
    if line.interval:
        ax.vlines(line.x, *line.interval, look["color"], linewidth=0.8)
    return ax.plot(line.x, line.y, **look)[0]


def _stretch(accuracy: NDArray[np.float64]) -> NDArray[np.float64]:
    """Nearly the logarithm of the errors, but finite at 100%."""
    return -np.log(np.maximum(101 - accuracy, 1e-3))


def _deviate(rate: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(special.ndtri(np.clip(rate / 100, 1e-9, 1 - 1e-9)))


def _scale(ax: Axes, which: str, wanted: Axis) -> None:
    axis, set_scale = (ax.xaxis, ax.set_xscale) if which == "x" else (ax.yaxis, ax.set_yscale)
    if wanted.scale == "whole":
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    elif (which, wanted.scale) == ("x", "linear"):  # few and round, so that long labels do not meet
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    elif wanted.scale == "top":
        low, high = axis.get_data_interval()
        if high > 85 and high - low > 20:
            set_scale("function", functions=(_stretch, lambda stretched: 101 - np.exp(-stretched)))
            axis.set_ticks([0, 50, 80, 90, 95, 98, 100])
            ax.set(**{f"{which}lim": (101 - 1.15 * (101 - low), 101 - (101 - high) / 1.15)})
    elif wanted.scale == "normal":
        low, high = axis.get_data_interval()
        set_scale("function", functions=(_deviate, lambda deviate: 100 * special.ndtr(deviate)))
        axis.set_ticks(ticks := [0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95], [f"{tick:g}" for tick in ticks])
        ax.set(**{f"{which}lim": (0.8 * min(low, 1), np.clip(1.2 * high, 25, 97))})
    elif wanted.scale == "log":
        set_scale("log")
        low, high = axis.get_view_interval()
        steps = (1,) if high > 100 * low else (1, 3) if high > 20 * low else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=steps) if high > 4 * low else MaxNLocator(4))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())


def _uncover(ax: Axes, lines: list[Line2D]) -> None:
    """Widen each line that mostly lies under later ones, so that it shows on both sides of them."""
    ax.autoscale_view()
    paths = [_along((ax.transScale + ax.transLimits).transform(line.get_xydata())) for line in lines]
    for i in reversed(range(len(lines))):
        gaps = (np.abs(paths[i][:, None] - path).min(axis=1, initial=1) for path in paths[i + 1 :])
        over = [
            line.get_linewidth()
            for line, gap in zip(lines[i + 1 :], gaps, strict=True)
            if np.sum(gap < 0.012) > 0.6 * len(gap)
        ]
        if over:
            width = min(max(over) + 1.5, 5.5)
            lines[i].set(linewidth=width, markersize=2.5 + 1.5 * width)


def _along(corners: NDArray[np.float64]) -> NDArray[np.complex128]:
    """Evenly spaced points of a line, as complex numbers."""
    path = corners[np.isfinite(corners).all(axis=1)] @ np.array([1, 1j])
    if len(path) < 2:
        return np.asarray(path)
    walked = np.r_[0, np.abs(np.diff(path)).cumsum()]
    return np.asarray(np.interp(np.linspace(0, walked[-1], 150), walked, path))
