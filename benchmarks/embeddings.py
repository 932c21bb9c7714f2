"""`ChiSquareIndex` against faiss on face embeddings, at 99% recall, for genuine probes and for impostors."""

from dataclasses import replace
from itertools import product

import pandas as pd

from benchmarks.lfw_data import embedding_splits
from benchmarks.page import ROOT, markdown_table
from benchmarks.peers import FaissCosine
from benchmarks.recall import EXACT, RECALL_LADDER, SELF_TUNED, TUNED_NAME, measure, ratio_row
from benchmarks.tuning import SearchMethod, settings_grid, warm_up
from fewface.files.atomic import write_if_changed

SIZES = (10_000, 200_000, 1_000_000)
DIMENSIONS = (128, 512)
_SHOWN = (200_000, 128)  # The page has every method's row for this gallery, and the CSV file for all.
_RERANK_COUNTS = (1, 2, 4, 8, 12, 20, 32, 64, 128, 256, 512, 1024, 2048)
# The shares of its lists that an IVF index may read.
_LIST_SHARES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1)
_COSINE = [{"metric": "cosine"}]


def _methods(size: int, d: int) -> list[SearchMethod]:
    """Return the methods for `size` rows of `d` dimensions. Slow peers get only the smaller galleries."""
    n_lists = int(size**0.5 / 2)

    def peer(name: str, factories: list[str], ladders: list[list[dict]]) -> SearchMethod:
        return SearchMethod(f"faiss {name}", FaissCosine, settings_grid("factory", factories), ladders)

    def ivf_ladders(*counts: int) -> list[list[dict]]:
        return [settings_grid("nprobe", [round(n_lists * s) for s in _LIST_SHARES], rerank=n) for n in counts]

    by_rerank = [settings_grid("rerank", _RERANK_COUNTS)]
    quantizers = [f"PQ{m}x4fs" for m in (32, 64, 128, 256) if m <= d / 2]
    methods = [
        peer("flat", ["Flat"], [[{}]]),
        replace(EXACT, builds=_COSINE),
        replace(SELF_TUNED, builds=_COSINE),
        replace(EXACT, name=TUNED_NAME, builds=_COSINE, ladders=[RECALL_LADDER]),
        peer("fast scan", quantizers, by_rerank),
        peer("IVF fast scan", [f"IVF{n_lists},{pq}" for pq in quantizers], ivf_ladders(20, 64, 128, 512)),
        peer("scalar quantizer", ["SQ4fs"], [settings_grid("rerank", _RERANK_COUNTS[:8])]),
    ]
    if size < SIZES[-1]:
        methods += [
            peer("IVF scalar quantizer", [f"IVF{n_lists},SQ4fs"], ivf_ladders(8, 20)),
            peer("RaBitQ", ["RR,RaBitQfs"], by_rerank),
            peer("IVF RaBitQ", [f"RR,IVF{n_lists},RaBitQfs"], ivf_ladders(128, 2048)),
        ]
    if size == SIZES[0]:
        methods.append(
            peer("HNSW", ["HNSW32"], [settings_grid("ef", (16, 32, 64, 96, 128, 192, 256, 512, 1024))])
        )
    return methods


def run() -> str:
    """Write reports/benchmarks/embeddings.csv, and return the tables of the speed-ups and of one gallery."""
    warm_up(replace(EXACT, builds=_COSINE), embedding_splits(SIZES[0], DIMENSIONS[0])["genuine"])
    ratios, records, shown = [], [], []
    for d, size in product(DIMENSIONS, SIZES):
        splits = embedding_splits(size, d)
        for kind, table in zip(splits, measure(_methods(size, d), list(splits.values())), strict=True):
            ratios.append({"rows": f"{size:,} x {d}", "probes": kind} | ratio_row(table))
            records += [{"rows": size, "dimensions": d, "probes": kind} | row for row in table]
            shown += [{"probes": kind} | row for row in table if (size, d) == _SHOWN]
    csv = pd.DataFrame(records).to_csv(index=False, float_format="%.1f")
    write_if_changed(ROOT / "reports" / "benchmarks" / "embeddings.csv", csv)
    return "\n\n".join(map(markdown_table, [ratios, shown]))
