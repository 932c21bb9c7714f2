"""Other libraries' nearest-neighbour searches, wrapped in the interface of fewface's search methods.

Each returns a gallery row and its χ² distance. To keep the comparison fair, they re-rank with fewface's
compiled χ², get their probes in blocks that fit the processor's cache, and do not check their input.
`index_bytes` returns the memory that the library holds for its index.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import faiss
import numba
import numpy as np
from pynndescent import NNDescent
from sklearn.utils.extmath import randomized_svd
from usearch.index import Index

from fewface.kernels.jit import kernel
from fewface.search.base import SearchResult
from fewface.search.kernels import chi2, chi2_early_abandon

_PCA_SAMPLE_SIZE = 4096  # The most gallery rows from which the principal axes are estimated.
_EF_CONSTRUCTION = 80  # The size of HNSW's candidate list while its graph is built.

# By default faiss scans short rows without BLAS, which is several times slower for a block of probes.
faiss.cvar.distance_compute_blas_threshold = 500


@kernel
def _rerank(
    probes: np.ndarray, gallery: np.ndarray, candidates: np.ndarray, index: np.ndarray, distance: np.ndarray
) -> None:
    """Write each probe's nearest candidate by χ² into `index`, and its χ² into `distance`."""
    for p in range(len(probes)):
        index[p], distance[p] = 0, np.inf
        for slot, j in enumerate(candidates[p]):
            # The next candidate, which may be the next probe's first, is prefetched during this distance.
            if slot + 1 < candidates.shape[1]:
                following = candidates[p, slot + 1]
            else:
                following = candidates[(p + 1) % len(probes), 0]
            if j >= 0:  # HNSW pads a short list with -1.
                rho = chi2_early_abandon(probes[p], gallery[j], distance[p], gallery[following])
                if rho < distance[p]:
                    index[p], distance[p] = j, rho


def rerank_by_chi2(probes: np.ndarray, gallery: np.ndarray, candidates: np.ndarray) -> SearchResult:
    """Return each probe's nearest gallery row by χ², among its `candidates` ``(n_probes, n_candidates)``."""
    result = SearchResult.empty(len(probes))
    _rerank(probes, gallery, candidates, result.index, result.distance)
    return result


@dataclass
class _EuclideanSearch(ABC):
    """A library's Euclidean index on the features' square roots, whose candidates are re-ranked by χ²."""

    pca: int | None = None  # If set, only this many principal components are indexed.
    links: int | None = None  # If set, the index is an HNSW graph with this many links per node.
    ef: int = 16  # The size of HNSW's candidate list during a search.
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
            self.axes = np.ascontiguousarray(axes.T)
        self.index = self._build_index(self._embed(self.gallery))
        return self

    def _embed(self, X: np.ndarray) -> np.ndarray:
        """Return the features' square roots, projected on the principal axes if `pca` is set."""
        if not self.pca:
            return np.sqrt(X)
        return np.concatenate([np.sqrt(X[i : i + 64]) @ self.axes for i in range(0, len(X), 64)])

    def search(self, X: np.ndarray) -> SearchResult:
        result = SearchResult.empty(len(X))
        for start in range(0, len(X), self.block):
            rows = slice(start, start + self.block)
            candidates = self._find_candidates(self._embed(X[rows]))
            _rerank(X[rows], self.gallery, candidates, result.index[rows], result.distance[rows])
        result.n_distances[:] = self.rerank
        return result


class Faiss(_EuclideanSearch):
    """A faiss index, which is flat, or an HNSW graph if `links` is set."""

    def _build_index(self, rows: np.ndarray) -> Any:
        if self.links:
            index = faiss.IndexHNSWFlat(rows.shape[1], self.links)
            index.hnsw.efConstruction = _EF_CONSTRUCTION
        else:
            index = faiss.IndexFlatL2(rows.shape[1])
        index.add(rows)
        return index

    def _find_candidates(self, rows: np.ndarray) -> np.ndarray:
        if self.links:
            self.index.hnsw.efSearch = self.ef
        return self.index.search(rows, self.rerank)[1]

    def index_bytes(self) -> int:
        return faiss.serialize_index(self.index).nbytes


@dataclass
class USearch(_EuclideanSearch):
    """USearch's HNSW graph, on vectors that it stores as `dtype`."""

    dtype: str = "bf16"

    def _build_index(self, rows: np.ndarray) -> Any:
        self.mean = rows.mean(axis=0)  # Low-precision floats are most exact near 0, so rows are centred.
        index = Index(
            ndim=rows.shape[1],
            metric="l2sq",
            dtype=self.dtype,
            connectivity=self.links,
            expansion_add=_EF_CONSTRUCTION,
        )
        index.add(np.arange(len(rows)), rows - self.mean, threads=1)
        return index

    def _find_candidates(self, rows: np.ndarray) -> np.ndarray:
        self.index.expansion_search = self.ef
        matches = self.index.search(rows - self.mean, self.rerank, threads=1)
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
