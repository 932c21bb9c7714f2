"""Nearest neighbours, by χ² or the cosine, with no distance matrix."""

import os
from numbers import Integral
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from fewface.errors import InputError
from fewface.hints import Count, CountOrZero
from fewface.kernels.jit import frozen, in_threads
from fewface.search.base import GallerySearch, SearchResult
from fewface.search.book import FEWEST_LISTED, CodeBook, Coded
from fewface.search.codes import PANEL, Coder, encode, learn_coder
from fewface.search.metrics import Metric, prepare
from fewface.search.narrow import NarrowRows
from fewface.search.scan import Scratch, Stored, scan, share_for

_FIRST_ROUND = 8  # an exact search measures this many further images in order of their codes, then the rest
_SHORTEST_NARROW, _MOST_NARROW = 1024, 2**26  # bytes of a narrow row, and of all
_BLOCK = 2**22  # features that are written at a time


class ChiSquareIndex(GallerySearch):
    """Exact or approximate search, in memory that grows only linearly with the gallery.

    Each image gets a short code ``W φ(x)``, with φ a shifted square root and W orthonormal, so that

        ``‖W φ(a) − W φ(b)‖² ≤ Σ (aᵢ − bᵢ)² / (aᵢ + bᵢ)``.

    χ² is computed only for images that this bound cannot rule out, and ``n_distances`` counts those. In a
    large gallery, an approximate search reads only the codes around the probe's.

    Parameters
    ----------
    n_components : int
        The length of a code. A longer one costs more to make, and rules out more images.
    n_candidates : int or None
        None is exact: the neighbours of brute force. A number measures at most that many images, those with
        the nearest codes that it finds. It takes effect with no new ``fit``.
    random_state : int
        Seeds the choice of W, which bears on the speed of an exact search but never on its answers.
    metric : {"chi2", "cosine"}
        χ² for histograms, or one minus the cosine for signed features.

    Examples
    --------
    >>> index = ChiSquareIndex().fit([[9, 1], [1, 9]], ["ann", "bob"]).add([[5, 5]], ["cy"])
    >>> index.predict([[4, 5]]).tolist()
    ['cy']
    >>> index.kneighbors([[4, 5]], 2).index
    array([[2, 1]])
    >>> index.remove(index.labels_ == "cy").predict([[4, 5]]).tolist()
    ['bob']
    """

    def __init__(
        self,
        n_components: Count = 256,
        n_candidates: Count | None = None,
        random_state: CountOrZero = 0,
        metric: Metric = "chi2",
    ) -> None:
        self.n_components = n_components
        self.n_candidates = n_candidates
        self.random_state = random_state
        self.metric = metric

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the gallery, learn W from a sample of it, and code every image."""
        self._enroll(X, y)
        coder = learn_coder(self.gallery_, self.n_components, self.random_state, self.metric == "cosine")
        codes, narrow = encode(self.gallery_, coder, _keeps_narrow(coder, len(self.gallery_)))
        coded = Coded.none(codes.shape[1]).extended(np.arange(len(codes)), codes, self.random_state)
        return self._hold(self.gallery_[:0], narrow, coder, coded)

    def add(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Append images to the gallery, of new people or known ones, coding only those.

        An exact search stays exact. W stays as it is, so fit again for speed once most images are added ones.
        """
        check_is_fitted(self, "stored_")
        _, added, (narrow, _), coder, book = self.stored_
        rows, labels = self._labelled_rows(X, y, reset=False)
        rows = prepare(rows, _metric_of(coder))
        try:
            self.classes_ = unique_labels(self.classes_.repeat(2), labels.repeat(2))
        except ValueError as error:
            raise InputError(f"New labels must be of the gallery's kind. {error}") from None
        codes, more = encode(rows, coder, _keeps_narrow(coder, len(narrow) + len(rows)))
        coded = book.coded().extended(len(narrow) + np.arange(len(rows)), codes, self.random_state)
        self.labels_ = np.concatenate([self.labels_, labels])
        narrow = np.concatenate([narrow[:, : more.shape[1]], more])
        return self._hold(np.concatenate([added, rows]), narrow, coder, coded)

    def remove(self, images: ArrayLike) -> Self:
        """Take out the images at some positions, or those that a mask such as ``labels_ == "ann"`` marks.

        Later images move up, in ``labels_`` and in the answers alike.
        """
        check_is_fitted(self, "stored_")
        kept, n = np.ones(len(self.labels_), bool), len(self.labels_)
        try:
            kept[np.asarray(images) if np.size(images) else []] = False
        except IndexError:
            raise InputError(
                f"Give positions among the gallery's {n:,} images, or a mask such as labels_ == 'ann'."
            ) from None
        if not kept.any():
            raise InputError("That would remove every image, and an index needs one.")
        _, added, (narrow, _), coder, book = self.stored_
        self.labels_, self.classes_ = self.labels_[kept], np.unique(self.labels_[kept])
        return self._hold(added, narrow, coder, book.coded().only(kept))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index and its gallery to one file. It never replaces a file that is no index."""
        from fewface.search import index_file

        check_is_fitted(self, "stored_")
        fitted, added, _, coder, book = self.stored_
        coded, names = book.coded(), getattr(self, "feature_names_in_", None)
        is_added, n_blocks = coded.rows >= len(fitted), 1 + len(coded.rows) * fitted.shape[1] // _BLOCK
        parts = (fitted, coded.rows[~is_added]), (added, coded.rows[is_added] - len(fitted))
        blocks = (own[block] for own, rows in parts for block in np.array_split(rows, n_blocks))
        saved = index_file.Saved(self.get_params(), self.labels_, names, coder, coded)
        index_file.write(Path(path).expanduser().resolve(), saved, blocks)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. The gallery stays in the file, as a memory map."""
        from fewface.search import index_file

        (params, labels, names, coder, coded), rows = index_file.read(Path(path).expanduser())
        index = cls(**params)
        index.gallery_, index.labels_, index.classes_ = rows, labels, np.unique(labels)
        index.n_features_in_ = rows.shape[1]
        if names:
            index.feature_names_in_ = np.array(names, object)
        narrow = encode(rows, coder, True)[1] if _keeps_narrow(coder, len(rows)) else np.empty((len(rows), 0))
        return index._hold(rows[:0], narrow, coder, coded)

    def search(self, X: ArrayLike) -> SearchResult:
        """Find the nearest gallery image of each row of `X`."""
        index, distance, n_distances = self.kneighbors(X, 1)
        return SearchResult(index[:, 0], distance[:, 0], n_distances)

    def kneighbors(self, X: ArrayLike, k: int) -> SearchResult:
        """Find the `k` nearest gallery images: ``index`` and ``distance`` get `k` columns, nearest first."""
        probes = self._shaped(X)
        n, exact, stored = len(self.labels_), self.n_candidates is None, self.stored_
        if stored.coder.cosine:
            probes = prepare(probes, "cosine")
        if not (isinstance(k, Integral) and 1 <= k <= n):
            raise InputError(f"k must be a whole number from 1 to the gallery's {n} images, not {k!r}.")
        length = k + _FIRST_ROUND if self.n_candidates is None else self.n_candidates
        if not (isinstance(length, Integral) and length >= k):
            raise InputError(
                f"n_candidates must be None or a whole number of at least k={k}, not {length!r}."
            )
        result, n_listed = SearchResult.empty(len(probes), k), min(int(length), n)
        share, by_lists = share_for(self.n_candidates), not exact and len(stored.book.centres) > 0

        def task(rows: slice) -> None:
            scratch = Scratch.of(len(probes), n_listed, by_lists, stored)
            if not scan(
                probes[rows], stored, n_listed, share, exact, scratch, *(part[rows] for part in result)
            ):
                prepare(probes, "chi2")  # says what is wrong

        in_threads(task, len(probes), 16 * (probes.shape[1] + (FEWEST_LISTED if by_lists else n)))
        return result if self.rows_ is None else result._replace(index=self.rows_.searchsorted(result.index))

    def _hold(self, added: np.ndarray, narrow: np.ndarray, coder: Coder, coded: Coded) -> Self:
        """Rows that were removed stay where they are, unread. Then ``rows_`` has that of each position."""
        self.stored_ = Stored(self.gallery_, frozen(added), NarrowRows.of(narrow), coder, CodeBook.of(coded))
        self.rows_ = coded.rows if len(coded.rows) < len(narrow) else None
        return self


def _metric_of(coder: Coder) -> Metric:
    return "cosine" if coder.cosine else "chi2"


def _keeps_narrow(coder: Coder, n: int) -> bool:
    """Narrow rows pay where they are far longer than codes, and are kept while they take little memory."""
    d = coder.curves.shape[1]
    return d >= max(_SHORTEST_NARROW, 4 * PANEL * len(coder.axes)) and n * d <= _MOST_NARROW
