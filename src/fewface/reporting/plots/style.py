"""The look that all plots share, and their two layouts: for the page, and for a journal's column."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image

from fewface.reporting.document import Figure
from fewface.reporting.study import Study

COLUMN, TALLEST = 3.4, 8.5  # inches
MARKERS = "os^DvPX<>ph"

mpl.rcParams.update(
    {
        "text.parse_math": False,  # a name with dollar signs is still a name
        "font.size": 7.5,
        "axes.titlesize": 7.5,
        "figure.labelsize": 7.5,
        "figure.titlesize": 8.5,
        "xtick.labelsize": 7,
        "ytick.labelsize": 7,
        "legend.fontsize": 7,
        "legend.frameon": False,
        "legend.handlelength": 3,
        "legend.columnspacing": 1,
        "axes.titley": 1,  # which saves searching for a place
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.color": "0.92",
        "axes.axisbelow": True,
        "lines.linewidth": 1,
        "lines.markersize": 4,
        "lines.markeredgewidth": 0.8,
        "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3
    }
)


def style(study: Study, method: str) -> dict[str, Any]:
    """A method's colour and marker, in every plot. Markers tell methods apart in grey print too."""
    n = list(study.methods).index(method)
    return {"color": f"C{n % 10}", "marker": MARKERS[n % len(MARKERS)]}


@dataclass(frozen=True)
class Plot:
    """`draw` fills a panel for each of `panels`, which are their titles, once for each layout."""

    heading: str  # on the PNG alone
    panels: list[str]
    draw: Callable[[list[Axes]], None]
    x: str = ""
    y: str = ""
    size: tuple[float, float] = (2.5, 2.1)  # of a panel on the page, in inches
    columns: int | None = None  # where the panels have places of their own
    sharey: bool = True
    squeezes: bool = True  # whether a panel is legible in half a column, and at any height

    def figure(
        self, name: str, title: str, caption: str, points: list[dict[str, Any]], **more: Any
    ) -> Figure:
        return Figure(name, caption, self._png(), self._pdf, points, title, **more)

    def _png(self) -> bytes:
        n = len(self.panels)
        columns = self.columns or (2 if n == 4 else min(n, 3))
        width, height = self.size
        if n == 1:
            width, height = 1.5 * width, 1.25 * height if self.squeezes else height
        canvas, entries = self._drawn(columns, width, True)
        width = width * columns + 1.4
        canvas.suptitle(_wrapped(self.heading, width - 0.5))
        legend = [_wrapped(label, 1.8) for label in entries]
        if entries:
            canvas.legend(entries.values(), legend, loc="outside right center")
        height = max(height * math.ceil(n / columns), _height(legend)) + 0.45
        full, small = _saved(canvas, width, height, "png", pil_kwargs={"compress_level": 0}), io.BytesIO()
        Image.open(full).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(small, "PNG")
        return small.getvalue()

    def _pdf(self) -> bytes:
        n = len(self.panels)
        columns = self.columns or (1 if n < 4 or not self.squeezes else 2 if n < 13 else 3)
        canvas, entries = self._drawn(columns, (COLUMN - 0.4) / columns, False)
        legend = [_wrapped(label, COLUMN - 0.6) for label in entries]
        across = max(1, int(COLUMN / (0.42 + 0.055 * max(map(len, legend), default=0))))
        if entries:
            canvas.legend(entries.values(), legend, loc="outside upper center", ncols=across)
        width, height = self.size
        if self.columns:
            height *= min(1.3, COLUMN / columns / width * 1.25)
        elif self.squeezes:
            height *= 1 if n == 1 else 0.75
        height = height * math.ceil(n / columns) + _height(legend[::across]) + 0.3
        metadata = dict.fromkeys(("CreationDate", "Creator", "Producer"))
        return _saved(canvas, COLUMN, min(height, TALLEST), "pdf", metadata=metadata).getvalue()

    def _drawn(self, columns: int, width: float, on_page: bool) -> tuple[Canvas, dict[str, Any]]:
        """The canvas, and the entries of its legend. Each axis is named once, beside the outer panels."""
        n, canvas = len(self.panels), Canvas(dpi=150 if on_page else 72)
        rows = math.ceil(n / columns)
        axes = list(canvas.subplots(rows, columns, squeeze=False, sharey=self.sharey).flat)
        for unused in axes[n:]:
            unused.remove()
        for position, (ax, title) in enumerate(zip(axes, self.panels, strict=False)):
            ax.set_title(
                _wrapped(title if _wrapped(title, width) == title else title.replace(", ", ",\n"), width)
            )
            if position + columns >= n:
                ax.set_xlabel(_wrapped(self.x, width))
        if self.y and rows > 1:
            canvas.supylabel(self.y)
        else:
            axes[0].set_ylabel(_wrapped(self.y, max(self.size[1], 1)))
        self.draw(axes[:n])
        pairs = (pair for ax in axes[:n] for pair in zip(*ax.get_legend_handles_labels(), strict=True))
        return canvas, {label: handle for handle, label in pairs}


def _wrapped(text: str, inches: float) -> str:
    return "\n".join(textwrap.fill(line, max(9, int(17 * inches))) for line in text.splitlines())


def _height(legend: list[str]) -> float:
    return 0.15 * sum(1 + label.count("\n") for label in legend)


def _saved(canvas: Canvas, width: float, height: float, kind: str, **options: Any) -> io.BytesIO:
    canvas.set_size_inches(width, height)
    saved = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        ConstrainedLayoutEngine().execute(canvas)  # by hand, or saving would draw everything twice
        canvas.savefig(saved, format=kind, dpi=150 if kind == "png" else 300, **options)
    return saved
