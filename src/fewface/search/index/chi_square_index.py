"""The estimator `ChiSquareIndex`: building, updating, saving and querying the index."""

import os
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.spatial.distance import pdist
from sklearn.utils.validation import check_is_fitted

from fewface.errors import InputError
from fewface.files.guard import KnownFiles, locked
from fewface.kernels.jit import as_read_only
from fewface.param_validation import Count, CountOrZero, check_params
from fewface.search.base import GallerySearch, SearchResult
from fewface.search.index.codes import TILE_ROWS, Encoder, encode, learn_encoder
from fewface.search.index.gallery_rows import GalleryRows
from fewface.search.index.int8_quantization import Int8Rows
from fewface.search.index.inverted_lists import EncodedImages, InvertedLists
from fewface.search.index.pruning import (
    exact_pruning,
    pruning_for_candidates,
    pruning_for_ratios,
    tune_ratios,
)
from fewface.search.index.scan import IndexData, Pruning, find_neighbours
from fewface.search.labels import concatenate_labels, normalize_dtype
from fewface.search.metrics import Metric, distances_between, prepare_rows

# The default lengths of a code. The leading axes of histograms hold most of their variance. A network spreads
# it over all axes of its embeddings, so a shorter code would rule out few images.
_DEFAULT_COMPONENTS = {"chi2": 256, "cosine": 1024}

Recall = Annotated[float, Field(gt=0, le=1, strict=True)]

# Int8 rows are kept only for feature vectors of at least this length, and up to this many bytes in all.
_MIN_INT8_FEATURES = 1024
_MAX_INT8_BYTES = 2**26

# `add` retrains the index once it has grown by this fraction since it was last trained.
_GROWTH_TO_RETRAIN = 1 / 2
# From this much growth on, it also compares how tight the bound is among the new and among the older images.
_GROWTH_TO_COMPARE = 1 / 32
# It retrains if the tightness among the new images is under this fraction of that among the older ones.
_MIN_RELATIVE_TIGHTNESS = 0.9
_TIGHTNESS_SAMPLE = 48  # Each tightness is estimated from all pairs of at most this many images.


class ChiSquareIndex(GallerySearch):
    """Exact or approximate search, in memory that grows only linearly with the gallery.

    Each image gets a short code ``W φ(x)``, with φ a shifted square root and W orthonormal, so that

        ``‖W φ(a) − W φ(b)‖² ≤ Σ (aᵢ − bᵢ)² / (aᵢ + bᵢ)``.

    χ² is computed only for images that this lower bound cannot rule out, and ``n_distances`` counts those.
    The search is exact, and finds the neighbours of brute force, unless `recall` or `n_candidates` is set.

    Parameters
    ----------
    n_components : int or None
        The most numbers in a code. A longer one costs more to compute, and rules out more images. None means
        256 for χ², and 1,024 for the cosine.
    n_candidates : int or None
        A number makes the search approximate: it re-ranks at most that many candidates, those with the
        nearest codes that it finds. It takes effect with no new ``fit``.
    random_state : int
        Seeds the choice of W, which affects the speed of an exact search but never its answers.
    metric : {"chi2", "cosine"}
        χ² for histograms, or one minus the cosine for signed features.
    recall : float or None
        A number makes the search approximate: the index tunes itself on its gallery to find the nearest image
        for at least this share of probes. It takes effect with no new ``fit``, and excludes `n_candidates`.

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

    data_: IndexData
    stored_rows_: np.ndarray | None  # Each position's stored row, or None if no stored row was removed.
    _n_trained: int  # The stored rows from this one on were added after the last training.
    _may_reveal_removed: bool  # Whether the encoder or the centroids may have learned from removed images.
    _tuned_ratios: dict[float, list[float] | None]  # The result of `tune_ratios` for each recall so far.
    _known_files = KnownFiles()

    def __init__(
        self,
        n_components: Count | None = None,
        n_candidates: Count | None = None,
        random_state: CountOrZero = 0,
        metric: Metric = "chi2",
        recall: Recall | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_candidates = n_candidates
        self.random_state = random_state
        self.metric = metric
        self.recall = recall

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the gallery, learn W from a sample of it, encode every image, and tune for any `recall`."""
        self._store_gallery(X, y)
        n = len(self.gallery_)
        encoder = self._learn_encoder(self.gallery_, self.metric)
        codes, int8_rows = encode(self.gallery_, encoder, _should_keep_int8_rows(encoder, n))
        encoded = EncodedImages.empty(codes.shape[1]).extended(np.arange(n), codes, self.random_state)
        self._n_trained = n
        self._may_reveal_removed = False
        self._tuned_ratios = {}
        self._set_data(self.gallery_[:0], int8_rows, encoder, encoded)
        self._pruning(k=1)
        return self

    def add(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Append images to the gallery, of new people or known ones.

        Most calls encode only the new images. The index retrains itself, which takes as long as ``fit``, when
        it has grown by half, or sooner if the new images are unlike those that it was trained on.
        """
        check_is_fitted(self, "data_")
        check_params(self)
        data = self.data_
        rows, new_labels = self._validate_labelled(X, y, reset=False)
        rows = prepare_rows(rows, _metric_of(data.encoder))
        labels = concatenate_labels(self.labels_, new_labels)
        encoded = data.lists.to_images()
        n_stored = len(data.fitted) + len(data.added)
        new_stored_rows = n_stored + np.arange(len(rows))
        gallery = GalleryRows(
            data.fitted, np.concatenate([data.added, rows]), np.concatenate([encoded.rows, new_stored_rows])
        )
        if _needs_retraining(gallery, self._count_trained(gallery), data.encoder):
            self._retrain(gallery)
        else:
            old_int8_rows = data.int8_rows.rows
            with_int8 = old_int8_rows.size > 0 and _should_keep_int8_rows(data.encoder, n_stored + len(rows))
            codes, new_int8_rows = encode(rows, data.encoder, with_int8)
            # If the new int8 rows have no columns, this drops the columns of the old ones too.
            int8_rows = np.concatenate([old_int8_rows[:, : new_int8_rows.shape[1]], new_int8_rows])
            encoded = encoded.extended(new_stored_rows, codes, self.random_state)
            if len(encoded.centroids) != len(data.lists.centroids):
                self._tuned_ratios = {}
            self._set_data(gallery.added, int8_rows, data.encoder, encoded)
        self.labels_ = labels
        self.classes_ = np.unique(labels)
        return self

    def remove(self, images: ArrayLike) -> Self:
        """Remove the images at some positions, or those marked by a boolean mask like ``labels_ == "ann"``.

        Later images move up, in ``labels_`` and in the answers alike. The next `save` or pickle retrains the
        index on the remaining images, so that it contains nothing derived from the removed ones.
        """
        check_is_fitted(self, "data_")
        kept = ~_removal_mask(images, len(self.labels_))
        if kept.all():
            return self
        if not kept.any():
            raise InputError("That would remove every image, but an index needs at least one.")
        self.labels_ = normalize_dtype(self.labels_[kept])
        self.classes_ = np.unique(self.labels_)
        self._may_reveal_removed = True
        data = self.data_
        self._set_data(data.added, data.int8_rows.rows, data.encoder, data.lists.to_images().subset(kept))
        return self

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the index and its gallery to one file.

        A file that this object has loaded or saved is replaced only if it has not changed since. Any other
        index is replaced only if it has the same images and labels, or with ``overwrite=True``. A file that
        is not an index is never replaced.
        """
        from fewface.search.index import index_file

        check_is_fitted(self, "data_")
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
            self._pruning(k=1)  # This tunes the index if that is due, so that `load` need not.
            gallery = self._gallery_rows()
            saved = index_file.SavedIndex(
                params=self.get_params(),
                labels=self.labels_,
                feature_names=getattr(self, "feature_names_in_", None),
                encoder=self.data_.encoder,
                images=self.data_.lists.to_images(),
                n_trained=self._count_trained(gallery),
                tuned_ratios=self._tuned_ratios,
            )
            index_file.write(target, saved, (block for _, block in gallery.blocks()))
            self._known_files = self._known_files.including(target)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. The gallery stays in the file, as a memory map."""
        from fewface.search.index import index_file

        source = Path(path).expanduser()
        known_files = KnownFiles().including(source)
        saved, rows = index_file.read(source)
        index = cls(**saved.params)
        index._known_files = known_files
        index._n_trained = saved.n_trained
        index._tuned_ratios = saved.tuned_ratios
        # A file that does not record its training may have axes that were learned from removed images.
        index._may_reveal_removed = saved.n_trained == 0
        index.gallery_ = rows
        index.labels_ = saved.labels
        index.classes_ = np.unique(saved.labels)
        index.n_features_in_ = rows.shape[1]
        if saved.feature_names:
            index.feature_names_in_ = np.array(saved.feature_names, object)
        if _should_keep_int8_rows(saved.encoder, len(rows)):  # The file does not store them.
            _, int8_rows = encode(rows, saved.encoder, with_int8=True)
        else:
            int8_rows = np.empty((len(rows), 0))
        index._set_data(rows[:0], int8_rows, saved.encoder, saved.images)
        return index

    def search(self, X: ArrayLike) -> SearchResult:
        """Find the nearest gallery image of each row of `X`."""
        index, distance, n_distances = self.kneighbors(X, 1)
        return SearchResult(index[:, 0], distance[:, 0], n_distances)

    def kneighbors(self, X: ArrayLike, k: int) -> SearchResult:
        """Find the `k` nearest gallery images: ``index`` and ``distance`` get `k` columns, nearest first."""
        probes = self._check_probe_shape(X)
        if self.data_.encoder.cosine:  # For χ², the kernel checks the values itself.
            probes = prepare_rows(probes, "cosine")
        result = find_neighbours(probes, self.data_, k, self._pruning(k))
        if self.stored_rows_ is None:
            return result
        return result._replace(index=self.stored_rows_.searchsorted(result.index))

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, which has no removed images and nothing that was learned from them."""
        if hasattr(self, "data_") and self._may_reveal_removed:
            self._retrain(self._gallery_rows())
        if getattr(self, "stored_rows_", None) is None:
            return super().__getstate__()
        gallery = self._gallery_rows()
        rows = gallery[:]
        renumbered = self.data_.lists.to_images()._replace(rows=np.arange(len(rows)))
        compacted = IndexData(
            fitted=rows,
            added=rows[:0],
            int8_rows=Int8Rows.from_rows(self.data_.int8_rows.rows[gallery.rows]),
            encoder=self.data_.encoder,
            lists=InvertedLists.from_images(renumbered),
        )
        return super().__getstate__() | {
            "gallery_": rows,
            "data_": compacted,
            "stored_rows_": None,
            "_n_trained": self._count_trained(gallery),
        }

    def _pruning(self, k: int) -> Pruning:
        """Return what a search for `k` neighbours may skip, after checking `k`, and tuning if that is due."""
        n, count, recall = len(self.labels_), self.n_candidates, self.recall
        if not (isinstance(k, Integral) and 1 <= k <= n):
            raise InputError(f"k must be a whole number from 1 to the gallery's {n} images, not {k!r}.")
        if count is not None:
            if recall is not None:
                raise InputError("Set either recall or n_candidates, and leave the other at None.")
            if not (isinstance(count, Integral) and count >= k):
                raise InputError(
                    f"n_candidates must be None or a whole number of at least k={k}, not {count!r}."
                )
            return pruning_for_candidates(self.data_, int(count))
        if recall is None:
            return exact_pruning(self.data_, int(k))
        if not (isinstance(recall, Real) and recall in self._tuned_ratios):
            check_params(self)
            ratios = tune_ratios(self.data_, self.labels_, recall, self.random_state)
            self._tuned_ratios = self._tuned_ratios | {float(recall): ratios}  # A copy may share the old one.
        return pruning_for_ratios(self.data_, int(k), self._tuned_ratios[recall])

    def _learn_encoder(self, gallery: np.ndarray | GalleryRows, metric: Metric) -> Encoder:
        n_components = self.n_components or _DEFAULT_COMPONENTS[metric]
        return learn_encoder(gallery, n_components, self.random_state, metric == "cosine")

    def _gallery_rows(self) -> GalleryRows:
        rows = np.arange(len(self.labels_)) if self.stored_rows_ is None else self.stored_rows_
        return GalleryRows(self.data_.fitted, self.data_.added, rows)

    def _count_trained(self, gallery: GalleryRows) -> int:
        """Return how many images of `gallery` were in the index when it was last trained."""
        return int(gallery.rows.searchsorted(self._n_trained))

    def _has_gallery(self, rows: np.ndarray, labels: np.ndarray) -> bool:
        """Return whether this index has exactly these features and labels, in this order."""
        return labels.tolist() == self.labels_.tolist() and all(
            np.array_equal(rows[positions], block) for positions, block in self._gallery_rows().blocks()
        )

    def _retrain(self, gallery: GalleryRows) -> None:
        """Learn the encoder, the codes and the inverted lists that ``fit`` would learn from `gallery`."""
        check_params(self)
        encoder = self._learn_encoder(gallery, _metric_of(self.data_.encoder))
        n_stored = len(gallery.fitted) + len(gallery.added)
        with_int8 = _should_keep_int8_rows(encoder, n_stored)
        first_code, first_int8_row = encode(gallery[:1], encoder, with_int8)  # Only their widths are needed.
        codes = np.empty((len(gallery.rows), first_code.shape[1]), np.int32)
        int8_rows = np.zeros((n_stored, first_int8_row.shape[1]), np.int8)
        for positions, block in gallery.blocks():
            codes[positions], int8_rows[gallery.rows[positions]] = encode(block, encoder, with_int8)
        encoded = EncodedImages.empty(codes.shape[1]).extended(gallery.rows, codes, self.random_state)
        self._set_data(gallery.added, int8_rows, encoder, encoded)
        self._n_trained = n_stored
        self._tuned_ratios = {}
        self._may_reveal_removed = False

    def _set_data(
        self, added: np.ndarray, int8_rows: np.ndarray, encoder: Encoder, encoded: EncodedImages
    ) -> None:
        """Set `data_` and `stored_rows_`.

        Removed images keep their stored rows, but `encoded` leaves them out, so no search reads them.
        """
        lists = InvertedLists.from_images(encoded)
        self.data_ = IndexData(
            self.gallery_, as_read_only(added), Int8Rows.from_rows(int8_rows), encoder, lists
        )
        has_removed_rows = len(encoded.rows) < len(int8_rows)
        self.stored_rows_ = encoded.rows if has_removed_rows else None


def _removal_mask(images: ArrayLike, n: int) -> np.ndarray:
    """Convert the argument of `remove` to a boolean mask over the gallery's `n` images."""
    given = np.asarray(images)
    mask = np.zeros(n, bool)
    if given.dtype == bool and given.shape == (n,):
        return given
    if not given.size:
        return mask
    could_be_mask = given.dtype.kind in "iuf" and (given.size > 2 or given.size == n == 2)
    if could_be_mask and np.isin(given, (0, 1)).all():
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


def _needs_retraining(gallery: GalleryRows, n_trained: int, encoder: Encoder) -> bool:
    """Return whether `encoder`, which was learned from the first `n_trained` images, is out of date."""
    n = len(gallery.rows)
    if n - n_trained >= _GROWTH_TO_RETRAIN * n_trained:
        return True
    if n - n_trained < _GROWTH_TO_COMPARE * n_trained:
        return False
    old_tightness = _bound_tightness(gallery, 0, n_trained, encoder)
    new_tightness = _bound_tightness(gallery, n_trained, n, encoder)
    return new_tightness < _MIN_RELATIVE_TIGHTNESS * old_tightness


def _bound_tightness(gallery: GalleryRows, start: int, stop: int, encoder: Encoder) -> float:
    """Estimate the mean ratio of lower bound to true distance, among the images from `start` to `stop`."""
    count = min(stop - start, _TIGHTNESS_SAMPLE)
    offsets = np.random.default_rng(0).choice(stop - start, count, replace=False)
    rows = gallery[start + np.sort(offsets)]
    distances = distances_between(rows, rows, _metric_of(encoder))[np.triu_indices(count, 1)]
    bounds = pdist(encode(rows, encoder)[0].view(np.int16), "sqeuclidean") / encoder.gain**2
    differ = distances > 0
    return float(np.minimum(bounds[differ] / distances[differ], 1).mean()) if differ.any() else 1.0


def _metric_of(encoder: Encoder) -> Metric:
    return "cosine" if encoder.cosine else "chi2"


def _should_keep_int8_rows(encoder: Encoder, n: int) -> bool:
    """Return whether the int8 rows of `n` images are far longer than codes, and take little enough memory."""
    d = encoder.phi_params.shape[1]
    code_length = TILE_ROWS * len(encoder.axes)
    return d >= max(_MIN_INT8_FEATURES, 4 * code_length) and n * d <= _MAX_INT8_BYTES
