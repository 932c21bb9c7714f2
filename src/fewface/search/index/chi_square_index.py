"""Nearest neighbours, by χ² or the cosine, with no distance matrix."""

import os
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist
from sklearn.utils.validation import check_is_fitted

from fewface.errors import InputError
from fewface.files.guard import KnownFiles, locked
from fewface.kernels.jit import frozen, in_threads
from fewface.param_validation import Count, CountOrZero, check_params
from fewface.search.base import GallerySearch, SearchResult
from fewface.search.index.codes import PANEL, Coder, encode, learn_coder
from fewface.search.index.gallery_rows import GalleryRows
from fewface.search.index.int8_quantization import NarrowRows
from fewface.search.index.inverted_lists import FEWEST_LISTED, CodeBook, Coded
from fewface.search.index.scan import ScanBuffers, Stored, scan, share_for
from fewface.search.labels import concatenate_labels, normalize_dtype
from fewface.search.metrics import Metric, pairwise, prepare

_FIRST_ROUND = 8  # an exact search measures this many further images in order of their codes, then the rest
_SHORTEST_NARROW, _MOST_NARROW = 1024, 2**26  # bytes of a narrow row, and of all

# `add` retrains the index once it has grown by the first fraction since it was last trained. From the second
# fraction on, it also retrains if the codes represent the new images much worse than the older ones.
_GROWTH_TO_RETRAIN, _GROWTH_TO_COMPARE = 1 / 2, 1 / 32
_LEAST_RELATIVE_TIGHTNESS = 0.9
_TIGHTNESS_SAMPLE = 48  # images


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

    _known_files = KnownFiles()
    _n_trained = 0  # The stored rows from this one on were added after the last training.
    _may_reveal_removed = True  # This is the safe assumption for a pickle that lacks the attribute.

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
        self._n_trained, self._may_reveal_removed = len(codes), False
        return self._hold(self.gallery_[:0], narrow, coder, coded)

    def add(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Append images to the gallery, of new people or known ones.

        Most calls encode only the new images. The index retrains itself, which takes as long as ``fit``, when
        it has grown by half, or sooner if the new images are unlike those that it was trained on.
        """
        check_is_fitted(self, "stored_")
        check_params(self)
        fitted, added, (narrow, _), coder, book = self.stored_
        rows, labels = self._labelled_rows(X, y, reset=False)
        rows, labels = prepare(rows, _metric_of(coder)), concatenate_labels(self.labels_, labels)
        coded, new_rows = book.coded(), len(narrow) + np.arange(len(rows))
        gallery = GalleryRows(fitted, np.concatenate([added, rows]), np.concatenate([coded.rows, new_rows]))
        if _needs_retraining(gallery, int(gallery.rows.searchsorted(self._n_trained)), coder):
            self._retrain(gallery)
        else:
            with_narrow = narrow.size > 0 and _keeps_narrow(coder, len(narrow) + len(rows))
            codes, more = encode(rows, coder, with_narrow)
            narrow = np.concatenate([narrow[:, : more.shape[1]], more])
            self._hold(gallery.added, narrow, coder, coded.extended(new_rows, codes, self.random_state))
        self.labels_, self.classes_ = labels, np.unique(labels)
        return self

    def remove(self, images: ArrayLike) -> Self:
        """Remove the images at some positions, or those marked by a boolean mask like ``labels_ == "ann"``.

        Later images move up, in ``labels_`` and in the answers alike. The next `save` or pickle retrains the
        index on the remaining images, so that it contains nothing derived from the removed ones.
        """
        check_is_fitted(self, "stored_")
        kept = ~_removal_mask(images, len(self.labels_))
        if kept.all():
            return self
        if not kept.any():
            raise InputError("That would remove every image, and an index needs one.")
        _, added, (narrow, _), coder, book = self.stored_
        self.labels_ = normalize_dtype(self.labels_[kept])
        self.classes_, self._may_reveal_removed = np.unique(self.labels_), True
        return self._hold(added, narrow, coder, book.coded().only(kept))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the index and its gallery to one file.

        A file that this object has loaded or saved is replaced only if it has not changed since. Any other
        index is replaced only if it has the same images and labels, or with ``overwrite=True``. A file that
        is not an index is never replaced.
        """
        from fewface.search.index import index_file

        check_is_fitted(self, "stored_")
        target = Path(path).expanduser().resolve()
        with locked(target):
            if target.is_file() and target.stat().st_size:
                existing, rows = index_file.read(target)
                self._known_files.require_unchanged(target)
                if not (overwrite or target in self._known_files or self._has_gallery(rows, existing.labels)):
                    raise InputError(
                        f"{target} already holds a different index, and was left as it is. Load that index "
                        "to change it, or pass overwrite=True to replace it."
                    )
                del rows  # Windows cannot replace a file that is mapped into memory.
            if self._may_reveal_removed:
                self._retrain(self._gallery_rows())
            gallery, names = self._gallery_rows(), getattr(self, "feature_names_in_", None)
            coder, coded = self.stored_.coder, self.stored_.book.coded()
            n_trained = int(gallery.rows.searchsorted(self._n_trained))
            saved = index_file.Saved(self.get_params(), self.labels_, names, coder, coded, n_trained)
            index_file.write(target, saved, (block for _, block in gallery.blocks()))
            self._known_files = self._known_files.including(target)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. The gallery stays in the file, as a memory map."""
        from fewface.search.index import index_file

        source = Path(path).expanduser()
        known_files = KnownFiles().including(source)
        (params, labels, names, coder, coded, n_trained), rows = index_file.read(source)
        index = cls(**params)
        index._known_files, index._n_trained = known_files, n_trained
        index._may_reveal_removed = n_trained == 0  # Older files kept the axes learned from removed images.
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
            scratch = ScanBuffers.of(len(probes), n_listed, by_lists, stored)
            if not scan(
                probes[rows], stored, n_listed, share, exact, scratch, *(part[rows] for part in result)
            ):
                prepare(probes, "chi2")  # says what is wrong

        in_threads(task, len(probes), 16 * (probes.shape[1] + (FEWEST_LISTED if by_lists else n)))
        return result if self.rows_ is None else result._replace(index=self.rows_.searchsorted(result.index))

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, which has no removed images and nothing that was learned from them."""
        if hasattr(self, "stored_") and self._may_reveal_removed:
            self._retrain(self._gallery_rows())
        if getattr(self, "rows_", None) is None:
            return super().__getstate__()
        gallery, (_, _, (narrow, _), coder, book) = self._gallery_rows(), self.stored_
        rows, n = gallery[:], len(gallery.rows)
        book = CodeBook.of(book.coded()._replace(rows=np.arange(n)))
        return super().__getstate__() | {
            "gallery_": rows,
            "stored_": Stored(rows, rows[:0], NarrowRows.of(narrow[gallery.rows]), coder, book),
            "rows_": None,
            "_n_trained": int(gallery.rows.searchsorted(self._n_trained)),
        }

    def _gallery_rows(self) -> GalleryRows:
        rows = np.arange(len(self.labels_)) if self.rows_ is None else self.rows_
        return GalleryRows(self.stored_.fitted, self.stored_.added, rows)

    def _has_gallery(self, rows: np.ndarray, labels: np.ndarray) -> bool:
        """Return whether this index has exactly these features and labels, in this order."""
        return labels.tolist() == self.labels_.tolist() and all(
            np.array_equal(rows[positions], block) for positions, block in self._gallery_rows().blocks()
        )

    def _retrain(self, gallery: GalleryRows) -> None:
        """Learn the coder, the codes and the inverted lists that ``fit`` would learn from `gallery`."""
        check_params(self)
        coder = learn_coder(gallery, self.n_components, self.random_state, self.stored_.coder.cosine)
        n_stored = len(gallery.fitted) + len(gallery.added)
        with_narrow = _keeps_narrow(coder, n_stored)
        code, narrow_row = (part[0] for part in encode(gallery[:1], coder, with_narrow))
        codes = np.empty((len(gallery.rows), len(code)), np.int32)
        narrow = np.zeros((n_stored, len(narrow_row)), np.int8)
        for positions, block in gallery.blocks():
            codes[positions], narrow[gallery.rows[positions]] = encode(block, coder, with_narrow)
        coded = Coded.none(len(code)).extended(gallery.rows, codes, self.random_state)
        self._hold(gallery.added, narrow, coder, coded)
        self._n_trained, self._may_reveal_removed = n_stored, False

    def _hold(self, added: np.ndarray, narrow: np.ndarray, coder: Coder, coded: Coded) -> Self:
        """Rows that were removed stay where they are, unread. Then ``rows_`` has that of each position."""
        self.stored_ = Stored(self.gallery_, frozen(added), NarrowRows.of(narrow), coder, CodeBook.of(coded))
        self.rows_ = coded.rows if len(coded.rows) < len(narrow) else None
        return self


def _removal_mask(images: ArrayLike, n: int) -> np.ndarray:
    """Convert the argument of `remove` to a boolean mask over the gallery's `n` images."""
    given, mask = np.asarray(images), np.zeros(n, bool)
    if given.dtype == bool and given.shape == (n,):
        return given
    if not given.size:
        return mask
    if (
        given.dtype.kind in "iuf"
        and (given.size > 2 or given.size == n == 2)
        and np.isin(given, (0, 1)).all()
    ):
        raise InputError(
            f"These {given.size:,} numbers are all 0 or 1, so they could be a mask or positions. Nothing was "
            "removed. Convert a mask with np.asarray(mask, bool), or give each position once."
        )
    if given.dtype.kind not in "iu" or not -n <= int(given.min()) <= int(given.max()) < n:
        raise InputError(
            f"Give positions among the gallery's {n:,} images, or a boolean mask with one entry per image, "
            "such as labels_ == 'ann'. Nothing was removed."
        )
    mask[given] = True
    return mask


def _needs_retraining(gallery: GalleryRows, n_trained: int, coder: Coder) -> bool:
    """Return whether `coder`, which was learned from the first `n_trained` images, is out of date."""
    n = len(gallery.rows)
    if n - n_trained >= _GROWTH_TO_RETRAIN * n_trained:
        return True
    if n - n_trained < _GROWTH_TO_COMPARE * n_trained:
        return False
    old, new = (_tightness(gallery, *span, coder) for span in ((0, n_trained), (n_trained, n)))
    return new < _LEAST_RELATIVE_TIGHTNESS * old


def _tightness(gallery: GalleryRows, start: int, stop: int, coder: Coder) -> float:
    """Estimate the fraction of the distances among the images `start` to `stop` that their codes preserve."""
    count = min(stop - start, _TIGHTNESS_SAMPLE)
    rows = gallery[start + np.sort(np.random.default_rng(0).choice(stop - start, count, replace=False))]
    distances = pairwise(rows, rows, _metric_of(coder))[np.triu_indices(count, 1)]
    bounds = pdist(encode(rows, coder)[0].view(np.int16), "sqeuclidean") / coder.gain**2
    differ = distances > 0
    return float(np.minimum(bounds[differ] / distances[differ], 1).mean()) if differ.any() else 1.0


def _metric_of(coder: Coder) -> Metric:
    return "cosine" if coder.cosine else "chi2"


def _keeps_narrow(coder: Coder, n: int) -> bool:
    """Narrow rows pay where they are far longer than codes, and are kept while they take little memory."""
    d = coder.curves.shape[1]
    return d >= max(_SHORTEST_NARROW, 4 * PANEL * len(coder.axes)) and n * d <= _MOST_NARROW
