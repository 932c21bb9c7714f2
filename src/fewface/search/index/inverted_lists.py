"""A gallery's codes, laid out for searching. In a large gallery they are sorted into lists of like ones."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from fewface.kernels.jit import frozen
from fewface.search.index.codes import FAR, PANEL, to_panels

FEWEST_LISTED = 5000
"""In a smaller gallery, one pass over all the codes is as fast as choosing among lists."""

_HEAD, _CENTRE = 16, 32  # pairs at the start of a code that all its list compares, and that place it in one
_LISTS = 4  # times the square root of the gallery's size
_SAMPLE, _ROUNDS = 20, 6  # of K-means: images for each list, and iterations
_BLOCK = 2**16


class Heads(NamedTuple):
    """The beginnings of some codes in panels, and their squared lengths: `FAR` where a place is empty."""

    panels: np.ndarray
    norms: np.ndarray

    @classmethod
    def of(cls, pairs: np.ndarray, empty: np.ndarray | bool = False) -> Self:
        numbers = np.ascontiguousarray(pairs).view(np.int16)
        norms = np.where(empty, FAR, np.einsum("ij,ij->i", numbers, numbers, dtype=np.int32))
        norms = np.pad(norms, (0, -len(norms) % PANEL), constant_values=FAR)
        return cls(to_panels(pairs), frozen(norms, np.int32))


class Coded(NamedTuple):
    """For each image its row, its code and its list, and the centres of the lists, if there are several."""

    rows: np.ndarray
    codes: np.ndarray
    lists: np.ndarray
    centres: np.ndarray

    @classmethod
    def none(cls, width: int) -> Self:
        no_rows = np.arange(0)
        return cls(
            no_rows, np.empty((0, width), np.int32), no_rows, np.empty((0, min(width, _CENTRE)), np.int32)
        )

    def extended(self, rows: np.ndarray, codes: np.ndarray, random_state: int) -> "Coded":
        """With more images. The lists are made anew whenever the gallery has about doubled."""
        every, centres = np.concatenate([self.codes, codes]), self.centres
        wanted = int(_LISTS * len(every) ** 0.5) * (len(every) >= FEWEST_LISTED)
        with threadpool_limits(1):  # the same lists at any thread count
            if wanted > 1.4 * len(centres):
                centres = _centres(every, wanted, random_state)
                lists = _nearest(every, centres)
            else:
                lists = np.concatenate([self.lists, _nearest(codes, centres)])
        return Coded(np.concatenate([self.rows, rows]), every, lists, centres)

    def only(self, kept: np.ndarray) -> "Coded":
        return Coded(self.rows[kept], self.codes[kept], self.lists[kept], self.centres)


def _numbers(codes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(codes[:, :_CENTRE]).view(np.int16).astype(np.float32)


def _centres(codes: np.ndarray, count: int, random_state: int) -> np.ndarray:
    sample = codes[np.random.default_rng(random_state).permutation(len(codes))[: _SAMPLE * count]]
    means = KMeans(count, init="random", n_init=1, max_iter=_ROUNDS, random_state=random_state)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # copies leave lists empty
        return np.rint(means.fit(_numbers(sample)).cluster_centers_).astype(np.int16, "C").view(np.int32)


def _nearest(codes: np.ndarray, centres: np.ndarray) -> np.ndarray:
    lists = np.zeros(len(codes), np.int64)
    for first in range(0, len(codes) if len(centres) else 0, _BLOCK):
        block = slice(first, first + _BLOCK)
        lists[block] = pairwise_distances_argmin(_numbers(codes[block]), _numbers(centres))
    return lists


class CodeBook(NamedTuple):
    """Each list fills whole panels, from one of `edges` to the next. An empty place has the row -1."""

    rows: np.ndarray
    codes: np.ndarray
    heads: Heads
    edges: np.ndarray
    centres: np.ndarray
    centre_heads: Heads
    longest: int  # places in a list

    @classmethod
    def of(cls, coded: Coded) -> Self:
        sizes = np.bincount(coded.lists, minlength=len(coded.centres))
        edges = np.r_[0, np.cumsum(-(-sizes // PANEL))]
        places = np.empty_like(coded.lists)
        gaps = PANEL * edges[:-1] - (np.cumsum(sizes) - sizes)
        places[np.argsort(coded.lists, kind="stable")] = np.arange(len(places)) + gaps.repeat(sizes)
        rows = np.full(PANEL * edges[-1], -1)
        codes = np.zeros((len(rows), coded.codes.shape[1]), np.int32)
        rows[places], codes[places] = coded.rows, coded.codes
        return cls(
            frozen(rows, np.int64),
            frozen(codes, np.int32),
            Heads.of(codes[:, :_HEAD], rows < 0),
            frozen(edges, np.int64),
            frozen(coded.centres, np.int32),
            Heads.of(coded.centres),
            PANEL * int(np.diff(edges).max()),
        )

    def coded(self) -> Coded:
        """What it was made of, in the order of the rows."""
        places = np.argsort(self.rows)[np.sum(self.rows < 0) :]
        lists = np.searchsorted(self.edges, places // PANEL, side="right") - 1
        return Coded(self.rows[places], self.codes[places], lists, self.centres)
