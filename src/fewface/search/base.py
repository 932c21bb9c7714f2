"""The base class of the search methods, which stores the gallery and checks the input, and their result."""

import mmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fewface.errors import InputError
from fewface.kernels.jit import as_read_only
from fewface.param_validation import check_params
from fewface.search.labels import exact_labels
from fewface.search.metrics import Metric, prepare_rows


class SearchResult(NamedTuple):
    """The answers of a search, as arrays with one entry per probe.

    `index` is the position of the gallery image that was found, and `distance` is its distance to the probe.
    From ``kneighbors``, both have a column per neighbour. `n_distances` counts the distances computed.
    """

    index: np.ndarray  # type: ignore[assignment]
    distance: np.ndarray
    n_distances: np.ndarray

    @classmethod
    def empty(cls, *shape: int) -> "SearchResult":
        """Return arrays for a kernel to fill. `shape` is (n_probes,) or (n_probes, k)."""
        return cls(np.empty(shape, np.int64), np.empty(shape, np.float32), np.zeros(shape[0], np.int64))


def copy_if_mutable(array: np.ndarray, source: ArrayLike) -> np.ndarray:
    """Return `array`, or a copy of it if the caller could change it by writing to `source`.

    A memory map is never copied, because it may be larger than memory. Nor is a read-only array, unless it
    is a view of a writable one.
    """
    if isinstance(source, list | tuple) or not np.may_share_memory(array, np.asarray(source)):
        return array
    owner: object = array
    is_writable = False
    while isinstance(owner, np.ndarray):
        is_writable |= owner.flags.writeable
        owner = owner.base
    is_safe_to_share = isinstance(owner, mmap.mmap | bytes) or (owner is None and not is_writable)
    return array if is_safe_to_share else as_read_only(array.copy())


class GallerySearch(ClassifierMixin, BaseEstimator):
    """A classifier that answers with the label of the gallery image that `search` finds.

    Of equally near images, the first in the gallery wins. ``fit`` copies its arguments, except for contiguous
    float32 features that are read-only or memory-mapped. Those are shared, and must not be changed later.
    """

    metric: Metric = "chi2"

    def search(self, X: ArrayLike) -> SearchResult:
        """Find a gallery image for each row of `X`."""
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the label of the gallery image that is found for each row of `X`."""
        result = self.search(X)
        return self.labels_[result.index]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.metric == "chi2"
        return tags

    def _validate(self, *data: Any, reset: bool) -> Any:
        """Run scikit-learn's checks on `X`, or on `X` and `y`, and report a failure as an `InputError`."""
        try:
            return validate_data(self, *data, reset=reset, dtype=np.float32, ensure_all_finite=False)
        except ValueError as error:
            raise InputError(str(error)) from None

    def _validate_labelled(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return `X` as float32 and `y` as a new array of the same values, after checking both."""
        rows, labels = self._validate(X, y, reset=reset)
        labels = exact_labels(y, labels)
        # scikit-learn warns if no label repeats, but one photo per person is usual here, so repeat them.
        check_classification_targets(np.tile(labels, 2))
        return rows, labels

    def _store_gallery(self, X: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Set `gallery_`, `labels_` and `classes_`. Return `X` in float32, not scaled to unit length."""
        check_params(self)
        rows, labels = self._validate_labelled(X, y, reset=True)
        self.gallery_ = copy_if_mutable(prepare_rows(rows, self.metric), X)
        self.labels_ = labels
        self.classes_ = np.unique(labels)
        return rows

    def _check_probe_shape(self, X: Any) -> np.ndarray:
        """Return the probes as read-only float32, after checking their shape but not their values.

        scikit-learn's checks take longer than a search, so an array that plainly passes them skips them.
        """
        is_plainly_valid = (
            isinstance(X, np.ndarray)
            and X.dtype == np.float32
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and len(X) > 0
            and hasattr(self, "gallery_")
            and not hasattr(self, "feature_names_in_")
        )
        if not is_plainly_valid:
            check_is_fitted(self, "gallery_")
            X = self._validate(X, reset=False)
        return as_read_only(X)
