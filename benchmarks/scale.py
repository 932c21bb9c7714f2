"""The time and memory of the search methods as the gallery grows to a million synthetic images."""

import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.data import synthetic_split
from benchmarks.page import ROOT, markdown_table
from benchmarks.peers import Faiss, USearch
from benchmarks.recall import BRUTE_FORCE, EXACT, SELF_TUNED, TUNED_NAME, measure, ratio_row
from benchmarks.tuning import SearchMethod, settings_grid, warm_up
from fewface import ChiSquareIndex, DMLANNClassifier
from fewface.files.atomic import write_if_changed

SIZES = (10_000, 50_000, 200_000)
MILLION = 1_000_000  # This gallery has shorter features than those of SIZES.
_N_PROBES = 1000
_MAX_DMLANN_SIZE = 10_000  # D-ML-ANN's distance matrix would take 10 GB for 50,000 images.
_CANDIDATE_COUNTS = (2, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64)
_RERANK_COUNTS = (6, 8, 12, 16, 24, 32)
_HNSW_LADDERS = [
    settings_grid("ef", (8, 12, 16, 24, 32, 48, 64, 96, 128, 256), rerank=count) for count in _RERANK_COUNTS
]
_IVF_LADDERS = [
    settings_grid("nprobe", (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64), rerank=count)
    for count in _RERANK_COUNTS
]
DMLANN = SearchMethod(
    "D-ML-ANN",
    DMLANNClassifier,
    [{"n_clusters": 8, "threshold": 0}],
    [settings_grid("max_iter", (8, 16, 32, 64, 128))],
)

# The columns of the table that are plotted, with the title and the unit of each panel.
_PANELS = {
    "µs per probe": ("In a batch", "µs per probe"),
    "alone: median µs": ("One probe alone", "median µs"),
    "memory, MB": ("Additional memory", "MB"),
}


def _methods(size: int) -> list[SearchMethod]:
    """Return the methods for a gallery of `size` images. The largest gets few graphs, which build slowly."""
    lengths = (64, 128) if size < MILLION else (128,)
    ivf_builds = [
        {"pca": pca, "factory": f"IVF{int(size**0.5 * lists_per_root)},PQ{pca}x4fs{residuals}"}
        for pca in lengths
        for lists_per_root in (0.5, 1)
        for residuals in ("", "r")
    ]
    methods = [
        BRUTE_FORCE,
        EXACT,
        SELF_TUNED,
        SearchMethod(
            TUNED_NAME,
            ChiSquareIndex,
            settings_grid("n_components", lengths),
            [settings_grid("n_candidates", _CANDIDATE_COUNTS)],
        ),
        SearchMethod("faiss PCA + IVF fast scan", Faiss, ivf_builds, _IVF_LADDERS),
        SearchMethod(
            "faiss PCA + HNSW", Faiss, settings_grid("pca", lengths, factory="HNSW16"), _HNSW_LADDERS
        ),
    ]
    if size < MILLION:
        methods.append(
            SearchMethod("USearch PCA + HNSW", USearch, settings_grid("pca", lengths), _HNSW_LADDERS)
        )
    return methods + [DMLANN] * (size <= _MAX_DMLANN_SIZE)


def _plot(records: list[dict[str, Any]], row_bytes: int) -> bytes:
    """Return a PNG of time and memory against the gallery's size. `row_bytes` is a feature vector's size."""
    rows = pd.DataFrame(records)
    rows.loc[rows["method"] == BRUTE_FORCE.name, "memory, MB"] = None  # It holds only the labels.
    below_target = rows[rows["recall, %"].str.contains("short")]
    figure = Figure(figsize=(12.5, 3.7), layout="constrained")
    figure.suptitle("χ² search at 99% recall on one thread, in synthetic galleries (distorted Essex faces)")
    for ax, (column, (title, unit)) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for marker, (name, method_rows) in zip("os^vDPX*", rows.groupby("method", sort=False), strict=True):
            ax.plot(method_rows["images"], method_rows[column], marker=marker, label=name.replace("`", ""))
        if len(below_target):
            ax.plot(
                below_target["images"], below_target[column], "kx", markersize=11, label="under 99% recall"
            )
        ax.set(title=title, xlabel="gallery images", ylabel=unit, xscale="log", yscale="log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.grid(color="0.92")
    sizes = rows["images"].unique()
    ax.plot(sizes, sizes * row_bytes / 1e6, "k:", label="the features themselves")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


def run() -> str:
    """Write reports/benchmarks/scale.png, and return the tables of the speed-ups and of the largest sizes."""
    largest = synthetic_split(SIZES[-1], _N_PROBES)
    for method in (EXACT, DMLANN):
        warm_up(method, largest)
    splits = [
        largest._replace(gallery=largest.gallery[:size], labels=largest.labels[:size]) for size in SIZES
    ]
    ratios, records = [], []
    for split in [*splits, synthetic_split(MILLION, _N_PROBES, side=80, cell=16)]:
        size = len(split.gallery)
        # The gallery is read into memory, so that no method waits for the disk.
        (rows,) = measure(_methods(size), [split._replace(gallery=np.array(split.gallery))])
        ratios.append({"images": f"{size:,}"} | ratio_row(rows))
        records += [{"images": size} | row for row in rows]
    plot = _plot([record for record in records if record["images"] in SIZES], largest.gallery[0].nbytes)
    write_if_changed(ROOT / "reports" / "benchmarks" / "scale.png", plot)
    details = [
        record | {"images": f"{record['images']:,}"} for record in records if record["images"] >= SIZES[-1]
    ]
    return "\n\n".join(map(markdown_table, [ratios, details]))
