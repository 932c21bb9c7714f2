"""What every search method shares: a labelled gallery, checked probes, and the form of an answer."""

import mmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fewface.errors import InputError
from fewface.kernels.jit import frozen
from fewface.param_validation import check_params
from fewface.search.labels import exact_labels
from fewface.search.metrics import Metric, prepare


class SearchResult(NamedTuple):
    """For each probe: the gallery row found, its distance, and how many distances were computed."""

    index: np.ndarray  # type: ignore[assignment]
    distance: np.ndarray
    n_distances: np.ndarray

    @classmethod
    def empty(cls, *shape: int) -> "SearchResult":
        """Make arrays for a kernel to fill."""
        return cls(np.empty(shape, np.int64), np.empty(shape, np.float32), np.zeros(shape[0], np.int64))


def detached(array: np.ndarray, source: ArrayLike) -> np.ndarray:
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
    is_shared = isinstance(owner, mmap.mmap | bytes) or (owner is None and not is_writable)
    return array if is_shared else frozen(array.copy())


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
        """Name the person in each row of `X`."""
        found = self.search(X)
        return self.labels_[found.index]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.metric == "chi2"
        return tags

    def _validate(self, *data: Any, reset: bool) -> Any:
        try:
            return validate_data(self, *data, reset=reset, dtype=np.float32, ensure_all_finite=False)
        except ValueError as error:
            raise InputError(str(error)) from None

    def _labelled_rows(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        rows, labels = self._validate(X, y, reset=reset)
        labels = exact_labels(y, labels)
        # One photo a person is the usual case here, and scikit-learn warns of it when it sees no repeats.
        check_classification_targets(np.tile(labels, 2))
        return rows, labels

    def _enroll(self, X: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Keep the gallery and its labels, and return its rows as given, in float32."""
        check_params(self)
        rows, labels = self._labelled_rows(X, y, reset=True)
        self.gallery_ = detached(prepare(rows, self.metric), X)
        self.labels_, self.classes_ = labels, np.unique(labels)
        return rows

    def _shaped(self, X: Any) -> np.ndarray:
        """Check the shape of the probes, but not their values.

        scikit-learn's checks take longer than a search, so an array that plainly passes them skips them.
        """
        if not (
            isinstance(X, np.ndarray)
            and X.dtype == np.float32
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and len(X)
            and hasattr(self, "gallery_")
            and not hasattr(self, "feature_names_in_")
        ):
            check_is_fitted(self, "gallery_")
            X = self._validate(X, reset=False)
        return frozen(X)
