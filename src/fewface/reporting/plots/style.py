"""The style that all plots share, and their two layouts: a PNG for the page, and a PDF for a paper."""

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
from fewface.reporting.plots.colours import palette
from fewface.reporting.study import Study

PDF_WIDTH = 3.4  # Inches: one column of a two-column journal.
MAX_PDF_HEIGHT = 8.5  # Inches, so that a plot fits on a page.
MIN_COLOUR_RANGE = 5  # The colours span at least this many points, so that a flat map looks flat.
MARKERS = "os^DvPX<>ph"

mpl.rcParams.update(
    {
        "text.parse_math": False,  # Dollar signs in users' names are plain text.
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
        "axes.titley": 1,  # A fixed position saves the time of searching for one.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.color": "0.92",
        "axes.axisbelow": True,
        "lines.linewidth": 1,
        "lines.markersize": 4,
        "lines.markeredgewidth": 0.8,
        "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3 fonts.
    }
)


def method_style(study: Study, method: str) -> dict[str, Any]:
    """Return the colour and the marker that a method has in every plot. Markers also work in grey print."""
    n = list(study.methods).index(method)
    return {"color": palette(len(study.methods))[n], "marker": MARKERS[n % len(MARKERS)]}


@dataclass(frozen=True)
class Plot:
    """A plot of one or more panels, which is drawn once as a PNG and once as a PDF."""

    heading: str  # Only the PNG shows it.
    panels: list[str]  # The title of each panel.
    draw: Callable[[list[Axes]], None]  # Fills the panels.
    x: str = ""  # The label of the x axis.
    y: str = ""  # The label of the y axis.
    size: tuple[float, float] = (2.5, 2.1)  # The width and height of a panel of the PNG, in inches.
    columns: int | None = None  # The panels per row, if their arrangement has a meaning.
    sharey: bool = True
    may_shrink: bool = True  # Whether a panel stays legible in half a journal's column, and at any height.

    def figure(
        self, name: str, title: str, caption: str, points: list[dict[str, Any]], **figure_fields: Any
    ) -> Figure:
        """Draw the PNG and return the report's figure. The PDF is drawn when it is needed."""
        return Figure(name, caption, self._png(), self._pdf, points, title, **figure_fields)

    def _png(self) -> bytes:
        """Draw the plot with its heading on top and its legend on the right. Sizes are in inches."""
        n = len(self.panels)
        columns = self.columns or (2 if n == 4 else min(n, 3))
        panel_width, panel_height = self.size
        if n == 1:
            panel_width *= 1.5
            if self.may_shrink:
                panel_height *= 1.25
        canvas, handles = self._draw_canvas(columns, panel_width, dpi=150)
        width = panel_width * columns + 1.4
        canvas.suptitle(_wrap(self.heading, width - 0.5))
        labels = [_wrap(label, 1.8) for label in handles]
        if handles:
            canvas.legend(handles.values(), labels, loc="outside right center")
        height = max(panel_height * math.ceil(n / columns), _legend_height(labels)) + 0.45
        uncompressed = _save(canvas, width, height, "png", pil_kwargs={"compress_level": 0})
        with_palette = io.BytesIO()  # A palette makes the file, and so the page, smaller.
        Image.open(uncompressed).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(
            with_palette, "PNG"
        )
        return with_palette.getvalue()

    def _pdf(self) -> bytes:
        """Draw the plot `PDF_WIDTH` wide with its legend on top. Equal plots give equal bytes."""
        n = len(self.panels)
        if self.columns:
            columns = self.columns
        elif n < 4 or not self.may_shrink:
            columns = 1
        else:
            columns = 2 if n < 13 else 3
        canvas, handles = self._draw_canvas(columns, (PDF_WIDTH - 0.4) / columns, dpi=72)
        labels = [_wrap(label, PDF_WIDTH - 0.6) for label in handles]
        legend_columns = max(1, int(PDF_WIDTH / (0.42 + 0.055 * max(map(len, labels), default=0))))
        if handles:
            canvas.legend(handles.values(), labels, loc="outside upper center", ncols=legend_columns)
        panel_width, panel_height = self.size
        if self.columns:
            panel_height *= min(1.3, PDF_WIDTH / columns / panel_width * 1.25)
        elif self.may_shrink and n > 1:
            panel_height *= 0.75
        height = panel_height * math.ceil(n / columns) + _legend_height(labels[::legend_columns]) + 0.3
        no_metadata = dict.fromkeys(("CreationDate", "Creator", "Producer"))
        return _save(canvas, PDF_WIDTH, min(height, MAX_PDF_HEIGHT), "pdf", metadata=no_metadata).getvalue()

    def _draw_canvas(self, columns: int, panel_width: float, dpi: int) -> tuple[Canvas, dict[str, Any]]:
        """Draw the panels, and return the canvas and the legend's handles by label.

        Only the outer panels get axis labels.
        """
        n = len(self.panels)
        rows = math.ceil(n / columns)
        canvas = Canvas(dpi=dpi)
        axes = list(canvas.subplots(rows, columns, squeeze=False, sharey=self.sharey).flat)
        for unused in axes[n:]:
            unused.remove()
        axes = axes[:n]
        for position, (ax, title) in enumerate(zip(axes, self.panels, strict=True)):
            fits = _wrap(title, panel_width) == title
            ax.set_title(title if fits else _wrap(title.replace(", ", ",\n"), panel_width))
            if position + columns >= n:
                ax.set_xlabel(_wrap(self.x, panel_width))
        if self.y and rows > 1:
            canvas.supylabel(self.y)
        else:
            axes[0].set_ylabel(_wrap(self.y, max(self.size[1], 1)))
        self.draw(axes)
        handles = {}
        for ax in axes:
            for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
                handles[label] = handle
        return canvas, handles


def _wrap(text: str, inches: float) -> str:
    """Wrap text to a width, at about 17 characters per inch."""
    return "\n".join(textwrap.fill(line, max(9, int(17 * inches))) for line in text.splitlines())


def _legend_height(labels: list[str]) -> float:
    """Return the height, in inches, of a column of legend labels."""
    return 0.15 * sum(1 + label.count("\n") for label in labels)


def _save(canvas: Canvas, width: float, height: float, file_format: str, **options: Any) -> io.BytesIO:
    """Lay a canvas out at a size in inches, and return its file."""
    canvas.set_size_inches(width, height)
    saved = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        ConstrainedLayoutEngine().execute(canvas)  # If `savefig` did this, it would draw everything twice.
        canvas.savefig(saved, format=file_format, dpi=150 if file_format == "png" else 300, **options)
    return saved
