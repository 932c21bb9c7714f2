"""Line plots of one quantity against another. A line that others would hide is drawn wider."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import Locator, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike, NDArray
from scipy import special

from fewface.reporting.document import Figure
from fewface.reporting.plots.style import Plot

STRETCHED_NOTE = "Each panel has its own range, and its accuracy axis may be stretched near 100%."


class Axis(NamedTuple):
    """An axis's label and scale.

    The scale `integer` is linear with whole-number ticks. `stretched` is for accuracies (%), and spreads the
    last few points below 100 if the values climb there from far below. `normal` is for rates (%) in normal
    deviates, on which normally distributed scores give a straight line.
    """

    label: str
    scale: Literal["linear", "integer", "log", "stretched", "normal"] = "linear"


@dataclass(frozen=True)
class Line:
    """One series in one panel. A reference line has no `x` if horizontal, and no `y` if vertical."""

    panel: str  # The title of its panel.
    label: str  # Its entry in the legend.
    x: ArrayLike | None
    y: ArrayLike | None
    style: dict[str, Any] = field(default_factory=dict)  # Keywords for Matplotlib's `plot`.
    interval: tuple[ArrayLike, ArrayLike] | None = None  # The lower and the upper bounds of each y.
    tag: str = ""  # A short text beside its last point.


def plot_lines(
    lines: list[Line],
    x: Axis,
    y: Axis,
    *,
    heading: str,
    name: str,
    caption: str,
    title: str = "",
    **figure_fields: Any,
) -> Figure:
    """Return a figure of some lines. `heading` is in the PNG, and `title` is above it on the page."""
    panels = list(dict.fromkeys(line.panel for line in lines))

    def draw(axes: list[Axes]) -> None:
        artists_by_panel = []
        for ax, panel in zip(axes, panels, strict=True):
            artists_by_panel.append([_draw_line(ax, line) for line in lines if line.panel == panel])
        for ax in axes:
            set_axis_scale(ax, "x", x)
            set_axis_scale(ax, "y", y)
        for ax, artists in zip(axes, artists_by_panel, strict=True):
            _widen_hidden_lines(ax, [artist for artist in artists if artist])

    if "stretched" in (x.scale, y.scale):
        caption += f" {STRETCHED_NOTE}"
    plot = Plot(heading, panels, draw, x.label, y.label, sharey=y.scale != "stretched")
    plotted = [row for line in lines for row in _csv_rows(line, x, y)]
    return plot.figure(name, title, caption, plotted, **figure_fields)


def _csv_rows(line: Line, x: Axis, y: Axis) -> Iterator[dict[str, str]]:
    """Yield a row for each point of a line. The missing coordinate of a reference line is empty."""
    columns = [(x.label, line.x), (y.label, line.y)]
    if line.interval:
        columns += zip(("low", "high"), line.interval, strict=True)
    for values in np.broadcast(*(np.array(column) for _, column in columns)):
        row = {"panel": line.panel, "series": line.label}
        for (heading, _), value in zip(columns, values, strict=True):
            row[heading] = "" if value is None else f"{value:.6g}"
        yield row


def _draw_line(ax: Axes, line: Line) -> Line2D | None:
    """Draw a line and return its artist, or None for a reference line."""
    style: dict[str, Any] = {"label": line.label, "fillstyle": "none", **line.style}
    if line.x is None or line.y is None:
        draw_reference, level = (ax.axhline, line.y) if line.x is None else (ax.axvline, line.x)
        style["marker"] = ""
        draw_reference(np.ravel([level])[0], **style)
        return None
    if line.interval:
        ax.vlines(line.x, *line.interval, style["color"], linewidth=0.8)
    if line.tag:
        end = np.ravel(line.x)[-1], np.ravel(line.y)[-1]
        ax.annotate(line.tag, end, (4, 2), textcoords="offset points", size=7, in_layout=False)
    return ax.plot(line.x, line.y, **style)[0]


def _stretch(accuracy: NDArray[np.float64]) -> NDArray[np.float64]:
    """Map accuracies (%) to about the negative logarithm of their error rate, but finite at 100%."""
    return -np.log(np.maximum(101 - accuracy, 1e-3))


def _normal_deviate(rate: NDArray[np.float64]) -> NDArray[np.float64]:
    """Map rates (%) to the quantiles of the standard normal distribution."""
    return np.asarray(special.ndtri(np.clip(rate / 100, 1e-9, 1 - 1e-9)))


def set_axis_scale(ax: Axes, direction: Literal["x", "y"], wanted: Axis) -> None:
    """Set the scale, the ticks and the limits of one axis, after its lines have been drawn."""
    axis, set_scale = (ax.xaxis, ax.set_xscale) if direction == "x" else (ax.yaxis, ax.set_yscale)
    set_limits = ax.set_xlim if direction == "x" else ax.set_ylim
    if wanted.scale == "integer":
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    elif wanted.scale == "linear" and direction == "x":  # Few round ticks keep long labels apart.
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    elif wanted.scale == "stretched":
        low, high = axis.get_data_interval()
        if high > 85 and high - low > 20:
            set_scale("function", functions=(_stretch, lambda stretched: 101 - np.exp(-stretched)))
            axis.set_ticks([0, 50, 80, 90, 95, 98, 100])
            set_limits(101 - 1.15 * (101 - low), 101 - (101 - high) / 1.15)
    elif wanted.scale == "normal":
        low, high = axis.get_data_interval()
        set_scale("function", functions=(_normal_deviate, lambda deviate: 100 * special.ndtr(deviate)))
        ticks = [0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95]
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
        set_limits(0.8 * min(low, 1), np.clip(1.2 * high, 25, 97))
    elif wanted.scale == "log":
        set_scale("log")
        axis.set_major_locator(_log_locator(*axis.get_view_interval()))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())


def _log_locator(low: float, high: float) -> Locator:
    """Return a locator that puts a few round ticks on a logarithmic axis, however narrow its range is."""
    if high > 100 * low:
        return LogLocator(subs=(1,))
    if high > 20 * low:
        return LogLocator(subs=(1, 3))
    if high > 4 * low:
        return LogLocator(subs=(1, 2, 5))
    return MaxNLocator(4)


def _widen_hidden_lines(ax: Axes, lines: list[Line2D]) -> None:
    """Widen each line that mostly lies under later ones, so that it shows on both sides of them.

    A line lies under another if over 60% of its length is within 1.2% of the panel's size from it.
    """
    ax.autoscale_view()
    to_panel = ax.transScale + ax.transLimits
    paths = [_resample(to_panel.transform(line.get_xydata())) for line in lines]
    for i in reversed(range(len(lines))):
        widths_above = []
        for later, later_path in zip(lines[i + 1 :], paths[i + 1 :], strict=True):
            gaps = np.abs(paths[i][:, None] - later_path).min(axis=1, initial=1)
            if np.sum(gaps < 0.012) > 0.6 * len(gaps):
                widths_above.append(later.get_linewidth())
        if widths_above:
            width = min(max(widths_above) + 1.5, 5.5)
            lines[i].set(linewidth=width, markersize=2.5 + 1.5 * width)


def _resample(vertices: NDArray[np.float64]) -> NDArray[np.complex128]:
    """Return evenly spaced points along a line of (n, 2) vertices, as the complex numbers x + iy."""
    path = vertices[np.isfinite(vertices).all(axis=1)] @ np.array([1, 1j])
    if len(path) < 2:
        return np.asarray(path)
    arc_length = np.r_[0, np.abs(np.diff(path)).cumsum()]
    return np.asarray(np.interp(np.linspace(0, arc_length[-1], 150), arc_length, path))
