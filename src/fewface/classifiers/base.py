"""The classifiers' base classes, which check input, score probes in blocks, and predict from the scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fewface.errors import InputError
from fewface.imaging.patches import Normalization, patch_rows
from fewface.param_validation import check_params

_PROBES_PER_BLOCK = 256  # Enough for fast matrix products, and few enough to stay in the CPU's cache.
_MIN_IMAGE_PIXELS = 64  # A shorter row is too small to be a face.


class ScoringClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that scores every person for each probe. Subclasses implement `_fit` and `_score`."""

    # The dtypes that `_fit` accepts. A gallery of any other dtype is converted to the first.
    _gallery_dtypes: tuple[type, ...] = (np.float64,)

    @abstractmethod
    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        """Fit on the gallery ``(n_samples, n_features)``. `people` has each row's index in ``classes_``."""

    @abstractmethod
    def _score(self, probes: np.ndarray) -> np.ndarray:
        """Return the scores ``(n_probes, n_people)`` of one block of float64 rows."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on the gallery `X`, which has one row per image, with the person of each row in `y`."""
        self._fit(*self._validate_gallery(X, y))
        return self

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """Score each probe against each person in ``classes_``. Scores are finite, and higher is better."""
        return self._apply_in_blocks(self._score, X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each probe's highest-scoring person. A tie goes to the first in ``classes_``."""
        best = self._apply_in_blocks(lambda probes: self._score(probes).argmax(axis=1), X)
        return self.classes_[best]

    def _validate_gallery(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Check the parameters and the data, set ``classes_``, and return the arguments of `_fit`."""
        check_params(self)
        gallery, labels = validate_data(self, X, y, dtype=self._gallery_dtypes)
        # The labels are repeated because the check warns about one row per class, which is normal here.
        check_classification_targets(np.tile(labels, 2))
        self.classes_, people = np.unique(labels, return_inverse=True)
        return gallery, people

    def _apply_in_blocks(self, function: Callable[[np.ndarray], np.ndarray], X: ArrayLike) -> np.ndarray:
        """Check the probes, pass them to `function` in float64 blocks, and return its joined results."""
        check_is_fitted(self)
        probes = validate_data(self, X, reset=False)
        starts = range(0, len(probes), _PROBES_PER_BLOCK)
        blocks = [probes[start : start + _PROBES_PER_BLOCK] for start in starts]
        return np.concatenate(self._map_blocks(lambda block: function(block.astype(np.float64)), blocks))

    def _map_blocks(
        self, function: Callable[[np.ndarray], np.ndarray], blocks: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Return the result of `function` for each block. A subclass may run the blocks in parallel."""
        return [function(block) for block in blocks]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # These methods are made for long feature vectors, and do badly on scikit-learn's 2D test blobs.
        tags.classifier_tags.poor_score = True
        return tags


class ImageClassifier(ScoringClassifier):
    """A classifier of flattened grey images.

    Without `image_shape`, the images are assumed to be square. Rows that are too short to be a face, as in
    scikit-learn's estimator checks, are then treated as images one pixel high.
    """

    image_shape: tuple[int, int] | None

    def _as_images(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows as images ``(n, height, width)``."""
        length = rows.shape[1]
        if self.image_shape:
            height, width = self.image_shape
        elif length < _MIN_IMAGE_PIXELS:
            height, width = 1, length
        else:
            height = width = math.isqrt(length)
        if height * width != length:
            raise InputError(
                f"Rows of {length} values are not images of {height}x{width} pixels: "
                "set image_shape to their (height, width)."
            )
        return rows.reshape(-1, height, width)

    def _effective_grid(self, grid: tuple[int, int]) -> tuple[int, int]:
        """Return the requested grid of patches, or a single patch if the rows are too short to be faces."""
        if self.image_shape is None and self.n_features_in_ < _MIN_IMAGE_PIXELS:
            return 1, 1
        return grid

    def _normalized_patches(
        self, rows: np.ndarray, grid: tuple[int, int], normalize: Normalization
    ) -> list[np.ndarray]:
        """Return, for each cell of the grid, all images' normalized patches as float64 ``(n, n_pixels)``."""
        grid = self._effective_grid(grid)
        return np.hsplit(
            patch_rows(self._as_images(rows), grid, normalize).astype(np.float64), math.prod(grid)
        )
