"""Other libraries' nearest-neighbour searches, wrapped in the interface of fewface's search methods.

Each returns a gallery row and its distance. To keep the comparison fair, those for χ² re-rank with fewface's
compiled χ² and get their probes in blocks that fit the processor's cache, and none checks its input.
`index_bytes` returns the memory that the library holds for its index.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import faiss
import numba
import numpy as np
from pynndescent import NNDescent
from scipy.stats import ortho_group
from sklearn.utils.extmath import randomized_svd
from usearch.index import Index

from fewface.kernels.jit import kernel
from fewface.kernels.simd import LANES, prefetch
from fewface.search.base import SearchResult
from fewface.search.kernels import chi2, chi2_early_abandon, cosine_distance

_PCA_SAMPLE_SIZE = 4096  # The most gallery rows from which the principal axes are estimated.
_EF_CONSTRUCTION = 80  # The size of HNSW's candidate list while its graph is built.
_TRAINING_SIZE = 40_000  # The most gallery rows on which faiss trains its quantizers.

# By default faiss scans short rows without BLAS, which is several times slower for a block of probes.
faiss.cvar.distance_compute_blas_threshold = 500


@kernel
def _rerank(
    probes: np.ndarray,
    gallery: np.ndarray,
    candidates: np.ndarray,
    cosine: bool,
    index: np.ndarray,
    distance: np.ndarray,
) -> None:
    """Write each probe's nearest candidate into `index`, and its χ² or cosine distance into `distance`."""
    for p in range(len(probes)):
        index[p], distance[p] = 0, np.inf
        for slot, j in enumerate(candidates[p]):
            # The next candidate, which may be the next probe's first, is prefetched during this distance.
            if slot + 1 < candidates.shape[1]:
                following = candidates[p, slot + 1]
            else:
                following = candidates[(p + 1) % len(probes), 0]
            if j >= 0:  # faiss pads a short list with -1.
                if cosine:
                    for k in range(0, gallery.shape[1], 2 * LANES):
                        prefetch(gallery[following], k)
                    rho = cosine_distance(probes[p], gallery[j])
                else:
                    rho = chi2_early_abandon(probes[p], gallery[j], distance[p], gallery[following])
                if rho < distance[p]:
                    index[p], distance[p] = j, rho


def rerank(
    probes: np.ndarray, gallery: np.ndarray, candidates: np.ndarray, cosine: bool = False
) -> SearchResult:
    """Return each probe's nearest gallery row among its `candidates` ``(n_probes, n_candidates)``."""
    result = SearchResult.empty(len(probes))
    _rerank(probes, gallery, candidates, cosine, result.index, result.distance)
    return result


def _build_faiss(factory: str, rows: np.ndarray, metric: int) -> Any:
    """Return the index that faiss's `factory` string describes, trained on `rows` and filled with them."""
    index = faiss.index_factory(rows.shape[1], factory, metric)
    if factory.startswith("HNSW"):
        index.hnsw.efConstruction = _EF_CONSTRUCTION
    index.train(np.ascontiguousarray(rows[:: 1 + len(rows) // _TRAINING_SIZE]))
    index.add(rows)
    return index


def _set_effort(index: Any, nprobe: int | None, ef: int | None) -> None:
    """Set how many inverted lists a faiss index reads, or the size of its graph's candidate list."""
    if nprobe:
        faiss.extract_index_ivf(index).nprobe = nprobe
    if ef:
        index.hnsw.efSearch = ef


@dataclass
class FaissCosine:
    """A faiss index of unit rows. Its best `rerank` candidates are re-ranked, as by ``RFlat``."""

    factory: str
    rerank: int | None = None
    nprobe: int | None = None
    ef: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.gallery = X
        # Both metrics rank unit rows alike. RaBitQ estimates the first better, and the others the second.
        metric = faiss.METRIC_L2 if "RaBitQ" in self.factory else faiss.METRIC_INNER_PRODUCT
        self.index = _build_faiss(self.factory, X, metric)
        return self

    def search(self, X: np.ndarray) -> SearchResult:
        _set_effort(self.index, self.nprobe, self.ef)
        if self.factory == "Flat":
            products, index = self.index.search(X, 1)
            return SearchResult(index[:, 0], 1 - products[:, 0], None)
        # Re-ranking here reads the caller's gallery, where ``RFlat`` would hold a copy for each index.
        return rerank(X, self.gallery, self.index.search(X, self.rerank or 1)[1], cosine=True)

    def index_bytes(self) -> int:
        return _faiss_bytes(self.index)


def _faiss_bytes(index: Any) -> int:
    """Return the size of a faiss index, without making a copy of it."""
    sizes: list[int] = []
    faiss.write_index(index, faiss.PyCallbackIOWriter(lambda part: sizes.append(len(part)) or len(part)))
    return sum(sizes)


@dataclass
class _EuclideanSearch(ABC):
    """A library's Euclidean index on the features' square roots, whose candidates are re-ranked by χ²."""

    pca: int | None = None  # If set, only this many principal components are indexed.
    ef: int | None = None  # The size of HNSW's candidate list during a search.
    rerank: int = 1  # The number of candidates that are re-ranked.
    block: int = 256  # The number of probes that are searched at a time.

    @abstractmethod
    def _build_index(self, rows: np.ndarray) -> Any:
        """Return the library's index of the embedded gallery."""

    @abstractmethod
    def _find_candidates(self, rows: np.ndarray) -> np.ndarray:
        """Return the indices of the `rerank` nearest gallery rows of each embedded probe."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.gallery = np.asarray(X)
        if self.pca:
            sample = np.sqrt(X[:: 1 + len(X) // _PCA_SAMPLE_SIZE])
            axes = randomized_svd(sample - sample.mean(axis=0), self.pca, n_iter=2, random_state=0)[2]
            # A random rotation changes no distance, and spreads the variance evenly, as quantizers need.
            self.axes = np.ascontiguousarray(axes.T @ ortho_group.rvs(self.pca, random_state=0), np.float32)
            self.centre = sample.mean(axis=0) @ self.axes
        self.index = self._build_index(self._embed(self.gallery))
        return self

    def _embed(self, X: np.ndarray) -> np.ndarray:
        """Return the features' square roots, centred and projected on the principal axes if `pca` is set."""
        if not self.pca:
            return np.sqrt(X)
        return (
            np.concatenate([np.sqrt(X[i : i + 64]) @ self.axes for i in range(0, len(X), 64)]) - self.centre
        )

    def search(self, X: np.ndarray) -> SearchResult:
        result = SearchResult.empty(len(X))
        for start in range(0, len(X), self.block):
            rows = slice(start, start + self.block)
            candidates = self._find_candidates(self._embed(X[rows]))
            _rerank(X[rows], self.gallery, candidates, False, result.index[rows], result.distance[rows])
        result.n_distances[:] = self.rerank
        return result


@dataclass
class Faiss(_EuclideanSearch):
    """The index that faiss's `factory` string describes."""

    factory: str = "Flat"
    nprobe: int | None = None  # The number of inverted lists that are read.

    def _build_index(self, rows: np.ndarray) -> Any:
        return _build_faiss(self.factory, rows, faiss.METRIC_L2)

    def _find_candidates(self, rows: np.ndarray) -> np.ndarray:
        _set_effort(self.index, self.nprobe, self.ef)
        return self.index.search(rows, self.rerank)[1]

    def index_bytes(self) -> int:
        return _faiss_bytes(self.index)


@dataclass
class USearch(_EuclideanSearch):
    """USearch's HNSW graph, on vectors that it stores as `dtype`."""

    links: int = 16  # The links per node.
    dtype: str = "bf16"

    def _build_index(self, rows: np.ndarray) -> Any:
        index = Index(
            ndim=rows.shape[1],
            metric="l2sq",
            dtype=self.dtype,
            connectivity=self.links,
            expansion_add=_EF_CONSTRUCTION,
        )
        index.add(np.arange(len(rows)), rows, threads=1)
        return index

    def _find_candidates(self, rows: np.ndarray) -> np.ndarray:
        self.index.expansion_search = self.ef
        matches = self.index.search(rows, self.rerank, threads=1)
        return matches.keys.reshape(len(rows), -1).view(np.int64)

    def index_bytes(self) -> int:
        return self.index.serialized_length


@numba.njit(fastmath=True)
def _chi2_metric(a: np.ndarray, b: np.ndarray) -> Any:
    return chi2(a, b)


@dataclass
class PyNNDescent:
    """PyNNDescent's neighbour graph, which uses the χ² distance itself and needs no re-ranking."""

    n_neighbors: int = 30
    epsilon: float = 0.1
    k: int = 1

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.index = NNDescent(X, metric=_chi2_metric, n_neighbors=self.n_neighbors, random_state=0)
        self.index.prepare()
        return self

    def search(self, X: np.ndarray) -> SearchResult:
        index, distance = self.index.query(X, k=self.k, epsilon=self.epsilon)
        return SearchResult(index[:, 0], distance[:, 0], np.full(len(X), np.nan))

    def index_bytes(self) -> int:
        graph = self.index._search_graph
        return self.index._raw_data.nbytes + graph.indices.nbytes + graph.indptr.nbytes
