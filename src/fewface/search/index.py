"""χ² nearest neighbours with no distance matrix."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from fewface.errors import InputError
from fewface.hints import Count, CountOrZero
from fewface.kernels.jit import frozen, in_threads
from fewface.search.base import GallerySearch, SearchResult
from fewface.search.codes import encode, learn_coder
from fewface.search.metrics import prepare
from fewface.search.scan import CodeBook, Scratch, scan

_FIRST_ROUND = 8  # an exact search measures this many further images in order of their codes, then the rest


class ChiSquareIndex(GallerySearch):
    """Exact or approximate χ² search, in memory that grows only linearly with the gallery.

    Each image gets a short code ``W φ(x)``, with φ a shifted square root and W orthonormal, so that

        ``‖W φ(a) − W φ(b)‖² ≤ Σ (aᵢ − bᵢ)² / (aᵢ + bᵢ)``.

    χ² is computed only for images that this bound cannot rule out, and ``n_distances`` counts those.

    Parameters
    ----------
    n_components : int
        The length of a code. A longer one costs more to make, and rules out more images.
    n_candidates : int or None
        None is exact: the neighbours of brute force. A number measures at most that many images, those with
        the nearest codes. It takes effect with no new ``fit``.
    random_state : int
        Seeds the choice of W, which bears on the speed of an exact search but never on its answers.

    Examples
    --------
    >>> index = ChiSquareIndex().fit([[9, 1], [1, 9]], ["ann", "bob"]).add([[5, 5]], ["cy"])
    >>> index.predict([[4, 5]]).tolist()
    ['cy']
    >>> index.kneighbors([[4, 5]], 2).index
    array([[2, 1]])
    """

    def __init__(
        self, n_components: Count = 256, n_candidates: Count | None = None, random_state: CountOrZero = 0
    ) -> None:
        self.n_components = n_components
        self.n_candidates = n_candidates
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the gallery, learn W from a sample of it, and code every image."""
        self._enroll(X, y)
        self.coder_ = learn_coder(self.gallery_, self.n_components, self.random_state)
        self.added_ = frozen(np.empty((0, self.n_features_in_)))
        self.book_ = CodeBook.of(encode(self.gallery_, self.coder_))
        return self

    def add(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Append images to the gallery, of new people or known ones, coding only those.

        An exact search stays exact. W stays as it is, so fit again for speed once most images are added ones.
        """
        check_is_fitted(self, "book_")
        rows, labels = self._labelled_rows(X, y, reset=False)
        rows = prepare(rows, self.metric)
        try:
            self.classes_ = unique_labels(self.classes_.repeat(2), labels.repeat(2))
        except ValueError as error:
            raise InputError(f"New labels must be of the gallery's kind. {error}") from None
        self.book_ = CodeBook.of(np.concatenate([self.book_.codes, encode(rows, self.coder_)]))
        self.added_ = frozen(np.concatenate([self.added_, rows]))
        self.labels_ = np.concatenate([self.labels_, labels])
        return self

    def search(self, X: ArrayLike) -> SearchResult:
        """Find the nearest gallery image of each row of `X`."""
        index, distance, n_distances = self.kneighbors(X, 1)
        return SearchResult(index[:, 0], distance[:, 0], n_distances)

    def kneighbors(self, X: ArrayLike, k: int) -> SearchResult:
        """Find the `k` nearest gallery images: ``index`` and ``distance`` get `k` columns, nearest first."""
        probes = self._shaped(X)
        n, exact = len(self.labels_), self.n_candidates is None
        if not (isinstance(k, Integral) and 1 <= k <= n):
            raise InputError(f"k must be a whole number from 1 to the gallery's {n} images, not {k!r}.")
        length = k + _FIRST_ROUND if self.n_candidates is None else self.n_candidates
        if not (isinstance(length, Integral) and length >= k):
            raise InputError(
                f"n_candidates must be None or a whole number of at least k={k}, not {length!r}."
            )
        result, n_listed = SearchResult.empty(len(probes), k), min(int(length), n)

        def task(rows: slice) -> None:
            stored = self.gallery_, self.added_, self.coder_, self.book_
            scratch = Scratch.of(len(probes), n_listed, self.coder_, self.book_)
            if not scan(probes[rows], *stored, n_listed, exact, scratch, *(part[rows] for part in result)):
                prepare(probes, self.metric)  # says what is wrong

        in_threads(task, len(probes), 16 * (probes.shape[1] + n))
        return result
