"""Other libraries' searches behind our interface: each gives a gallery row and its χ² distance.

They get every help that is ours to give: our compiled χ² to re-rank with, probes in blocks that stay in the
cache, and no checks of their input.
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
from fewface.search.kernels import chi2, chi2_within

_PCA_SAMPLE, _BUILD_EFFORT = 4096, 80

# By default faiss scans short rows without BLAS, which is several times slower for a block of probes.
faiss.cvar.distance_compute_blas_threshold = 500


@kernel
def _rerank(
    probes: np.ndarray, gallery: np.ndarray, listed: np.ndarray, index: np.ndarray, found: np.ndarray
) -> None:
    for p in range(len(probes)):
        index[p], found[p] = 0, np.inf
        for slot, j in enumerate(listed[p]):
            following = (
                listed[p, slot + 1] if slot + 1 < listed.shape[1] else listed[(p + 1) % len(probes), 0]
            )
            if j >= 0:  # HNSW pads a short list with -1
                rho = chi2_within(probes[p], gallery[j], found[p], gallery[following])
                if rho < found[p]:
                    index[p], found[p] = j, rho


def reranked(probes: np.ndarray, gallery: np.ndarray, listed: np.ndarray) -> SearchResult:
    """The nearest by χ² of the gallery rows that are `listed` for each probe."""
    result = SearchResult.empty(len(probes))
    _rerank(probes, gallery, listed, result.index, result.distance)
    return result


@dataclass
class _Euclidean(ABC):
    """A library's index on √features, or on `pca` of their principal components. With `links`, a graph."""

    pca: int | None = None
    links: int | None = None
    ef: int = 16
    rerank: int = 1
    block: int = 256

    @abstractmethod
    def _built(self, rows: np.ndarray) -> Any: ...

    @abstractmethod
    def _listed(self, rows: np.ndarray) -> np.ndarray: ...

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.gallery = np.asarray(X)
        if self.pca:
            sample = np.sqrt(X[:: 1 + len(X) // _PCA_SAMPLE])
            axes = randomized_svd(sample - sample.mean(axis=0), self.pca, n_iter=2, random_state=0)[2]
            self.axes = np.ascontiguousarray(axes.T)
        self.index = self._built(self._embed(self.gallery))
        return self

    def _embed(self, X: np.ndarray) -> np.ndarray:
        if not self.pca:
            return np.sqrt(X)
        return np.concatenate([np.sqrt(X[i : i + 64]) @ self.axes for i in range(0, len(X), 64)])

    def search(self, X: np.ndarray) -> SearchResult:
        result = SearchResult.empty(len(X))
        for start in range(0, len(X), self.block):
            rows = slice(start, start + self.block)
            listed = self._listed(self._embed(X[rows]))
            _rerank(X[rows], self.gallery, listed, result.index[rows], result.distance[rows])
        result.n_distances[:] = self.rerank
        return result


class Faiss(_Euclidean):
    """A flat index, or HNSW."""

    def _built(self, rows: np.ndarray) -> Any:
        if self.links:
            index = faiss.IndexHNSWFlat(rows.shape[1], self.links)
            index.hnsw.efConstruction = _BUILD_EFFORT
        else:
            index = faiss.IndexFlatL2(rows.shape[1])
        index.add(rows)
        return index

    def _listed(self, rows: np.ndarray) -> np.ndarray:
        if self.links:
            self.index.hnsw.efSearch = self.ef
        return self.index.search(rows, self.rerank)[1]

    def foreign_bytes(self) -> int:
        return faiss.serialize_index(self.index).nbytes


@dataclass
class USearch(_Euclidean):
    """HNSW on numbers of `dtype`."""

    dtype: str = "bf16"

    def _built(self, rows: np.ndarray) -> Any:
        self.mean = rows.mean(axis=0)  # short numbers are most precise around 0
        index = Index(
            ndim=rows.shape[1],
            metric="l2sq",
            dtype=self.dtype,
            connectivity=self.links,
            expansion_add=_BUILD_EFFORT,
        )
        index.add(np.arange(len(rows)), rows - self.mean, threads=1)
        return index

    def _listed(self, rows: np.ndarray) -> np.ndarray:
        self.index.expansion_search = self.ef
        return (
            self.index.search(rows - self.mean, self.rerank, threads=1)
            .keys.reshape(len(rows), -1)
            .view(np.int64)
        )

    def foreign_bytes(self) -> int:
        return self.index.serialized_length


@numba.njit(fastmath=True)
def _metric(a: np.ndarray, b: np.ndarray) -> Any:
    return chi2(a, b)


@dataclass
class PyNNDescent:
    """A neighbour graph under χ² itself."""

    n_neighbors: int = 30
    epsilon: float = 0.1
    k: int = 1

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.index = NNDescent(X, metric=_metric, n_neighbors=self.n_neighbors, random_state=0)
        self.index.prepare()
        return self

    def search(self, X: np.ndarray) -> SearchResult:
        index, distance = self.index.query(X, k=self.k, epsilon=self.epsilon)
        return SearchResult(index[:, 0], distance[:, 0], np.full(len(X), np.nan))

    def foreign_bytes(self) -> int:
        graph = self.index._search_graph
        return self.index._raw_data.nbytes + graph.indices.nbytes + graph.indptr.nbytes
