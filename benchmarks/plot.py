"""The plot of time and memory against the size of the gallery."""

import io
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

_PANELS = {
    "ms a probe": "In a batch, ms a probe",
    "alone: median ms": "One probe alone, median ms",
    "memory, MB": "Memory beyond the features, MB",
}


def scale_plot(records: list[dict[str, Any]], row_bytes: int) -> bytes:
    """Draw the rows of the table as a PNG."""
    rows = pd.DataFrame(records)
    rows.loc[rows["method"] == "brute force", "memory, MB"] = None  # it holds only the labels
    short = rows[rows["recall, %"].str.contains("short")]
    figure = Figure(figsize=(11.5, 3.7), layout="constrained")
    figure.suptitle("χ² search at 99% recall on one thread, in synthetic galleries (distorted Essex faces)")
    for ax, (column, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for marker, (name, own) in zip("os^vDPX", rows.groupby("method", sort=False), strict=True):
            ax.plot(own["images"], own[column], marker=marker, label=name)
        if len(short):
            ax.plot(short["images"], short[column], "kx", markersize=11, label="under 99% recall")
        ax.set(title=title, xlabel="gallery images", xscale="log", yscale="log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.grid(color="0.92")
    sizes = rows["images"].unique()
    ax.plot(sizes, sizes * row_bytes / 1e6, "k:", label="the features themselves")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()
