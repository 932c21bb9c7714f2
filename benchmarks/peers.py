"""Other libraries' searches behind our interface: each gives a gallery row and its χ² distance.

They get every help that is ours to give: our compiled χ² to re-rank with, probes in blocks that stay in the
cache, and no checks of their input.
"""

from dataclasses import dataclass
from typing import Any, Self

import faiss
import numba
import numpy as np
from pynndescent import NNDescent
from sklearn.utils.extmath import randomized_svd

from fewface.kernels.jit import kernel
from fewface.search.base import SearchResult
from fewface.search.kernels import chi2, chi2_within

_PCA_SAMPLE = 4096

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


@dataclass
class Faiss:
    """A flat index, or HNSW with `links`, on √features or on `pca` of their principal components."""

    pca: int | None = None
    links: int | None = None
    ef: int = 16
    rerank: int = 1
    block: int = 256

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.gallery = X
        if self.pca:
            sample = np.sqrt(X[:: 1 + len(X) // _PCA_SAMPLE])
            axes = randomized_svd(sample - sample.mean(axis=0), self.pca, n_iter=2, random_state=0)[2]
            self.axes = np.ascontiguousarray(axes.T)
        width = self.pca or X.shape[1]
        self.index: Any
        if self.links:
            self.index = faiss.IndexHNSWFlat(width, self.links)
            self.index.hnsw.efConstruction = 80
        else:
            self.index = faiss.IndexFlatL2(width)
        self.index.add(self._embed(X))
        return self

    def _embed(self, X: np.ndarray) -> np.ndarray:
        if not self.pca:
            return np.sqrt(X)
        return np.concatenate([np.sqrt(X[i : i + 64]) @ self.axes for i in range(0, len(X), 64)])

    def search(self, X: np.ndarray) -> SearchResult:
        if self.links:
            self.index.hnsw.efSearch = self.ef
        result = SearchResult.empty(len(X))
        for start in range(0, len(X), self.block):
            rows = slice(start, start + self.block)
            listed = self.index.search(self._embed(X[rows]), self.rerank)[1]
            _rerank(X[rows], self.gallery, listed, result.index[rows], result.distance[rows])
        result.n_distances[:] = self.rerank
        return result

    def foreign_bytes(self) -> int:
        return faiss.serialize_index(self.index).nbytes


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
