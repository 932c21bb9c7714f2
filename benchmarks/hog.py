"""`ChiSquareIndex` against faiss on the HOG of different photos of LFW, at 99% recall."""

from benchmarks.lfw_data import lfw_hog_split
from benchmarks.page import markdown_table
from benchmarks.peers import Faiss
from benchmarks.recall import BRUTE_FORCE, EXACT, RECALL_LADDER, SELF_TUNED, TUNED_NAME, measure, ratio_row
from benchmarks.tuning import SearchMethod, settings_grid, warm_up
from fewface import ChiSquareIndex

_LENGTHS = (64, 96, 128, 192, 256)
_COUNTS = (4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 40, 48, 64, 96, 128, 256)
_RERANK_LADDERS = [settings_grid("rerank", _COUNTS)]
_IVF_LADDERS = [settings_grid("rerank", _COUNTS, nprobe=nprobe) for nprobe in (8, 12, 16, 24)]


def _peer(name: str, factories: list[str], ladders: list[list[dict]] = _RERANK_LADDERS) -> SearchMethod:
    """Return faiss on each length of PCA code. A factory string may use that `length`, or `half` of it."""
    builds = [
        {"pca": pca, "factory": factory.format(length=pca, half=pca // 2)}
        for pca in _LENGTHS
        for factory in factories
    ]
    return SearchMethod(f"faiss PCA + {name}", Faiss, builds, ladders)


METHODS = [
    BRUTE_FORCE,
    EXACT,
    SELF_TUNED,
    SearchMethod(
        TUNED_NAME,
        ChiSquareIndex,
        settings_grid("n_components", _LENGTHS[2:]),
        [RECALL_LADDER[-5:], settings_grid("n_candidates", _COUNTS)],
    ),
    _peer("flat", ["Flat"]),
    _peer("fast scan", ["PQ{length}x4fs", "PQ{half}x4fs"]),
    _peer("IVF fast scan", ["IVF32,PQ{length}x4fs", "IVF32,PQ{half}x4fsr"], _IVF_LADDERS),
    _peer("scalar quantizer", ["SQ4fs", "SQ8"]),
    _peer("RaBitQ", ["RaBitQfs", "RaBitQfs4"]),
    _peer("HNSW", ["HNSW16"], [settings_grid("rerank", _COUNTS, ef=ef) for ef in (32, 64, 128)]),
]


def run() -> str:
    """Return the Markdown tables of the speed-ups and of all methods."""
    split = lfw_hog_split()
    warm_up(EXACT, split)
    (table,) = measure(METHODS, [split])
    return "\n\n".join(map(markdown_table, [[ratio_row(table)], table]))
