"""What the classifiers share: input checks, probes in blocks, and predictions from class scores."""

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

_BLOCK = 256  # probes handled at once: enough for fast matrix products, few enough to stay in cache
_SMALLEST_IMAGE = 64  # pixels


class ScoringClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that scores every person for each probe. Subclasses write `_fit` and `_score`."""

    _gallery_types: tuple[type, ...] = (np.float64,)  # that `_fit` takes; any other becomes the first

    @abstractmethod
    def _fit(self, gallery: np.ndarray, people: np.ndarray) -> None:
        """Learn from rows whose labels are given as positions in ``classes_``."""

    @abstractmethod
    def _score(self, probes: np.ndarray) -> np.ndarray:
        """Give the class scores of one block of float64 rows."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the gallery `X`, a row an image, with the person of each row in `y`."""
        self._fit(*self._read_gallery(X, y))
        return self

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """Score each probe against each person in ``classes_``. Scores are finite, and higher is better."""
        return self._in_blocks(self._score, X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Name the person with the highest score; of equal scores, the first in ``classes_``."""
        best = self._in_blocks(lambda probes: self._score(probes).argmax(axis=1), X)
        return self.classes_[best]

    def _read_gallery(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        check_params(self)
        gallery, labels = validate_data(self, X, y, dtype=self._gallery_types)
        # Doubled, because the check warns about one row a class, which is the normal case here.
        check_classification_targets(np.tile(labels, 2))
        self.classes_, people = np.unique(labels, return_inverse=True)
        return gallery, people

    def _in_blocks(self, function: Callable[[np.ndarray], np.ndarray], X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        probes = validate_data(self, X, reset=False)
        blocks = [probes[start : start + _BLOCK] for start in range(0, len(probes), _BLOCK)]
        return np.concatenate(self._of_blocks(lambda block: function(block.astype(np.float64)), blocks))

    def _of_blocks(
        self, function: Callable[[np.ndarray], np.ndarray], blocks: list[np.ndarray]
    ) -> list[np.ndarray]:
        return list(map(function, blocks))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # made for long rows, not for blobs in a plane
        return tags


class ImageClassifier(ScoringClassifier):
    """A classifier of flattened grey images.

    Without `image_shape` the images are taken to be square. Rows too short to be a face, as in
    scikit-learn's checks, count as one line of pixels.
    """

    image_shape: tuple[int, int] | None

    def _images(self, rows: np.ndarray) -> np.ndarray:
        """Fold rows back into ``(n, height, width)``."""
        length = rows.shape[1]
        side = math.isqrt(length)
        height, width = self.image_shape or ((1, length) if length < _SMALLEST_IMAGE else (side, side))
        if height * width != length:
            raise InputError(
                f"Rows of {length} values are not images of {height}x{width} pixels: "
                "set image_shape to their (height, width)."
            )
        return rows.reshape(-1, height, width)

    def _grid(self, grid: tuple[int, int]) -> tuple[int, int]:
        """Give the grid to use: as asked, unless the rows count as one line of pixels."""
        if self.image_shape is None and self.n_features_in_ < _SMALLEST_IMAGE:
            return 1, 1
        return grid

    def _patches(self, rows: np.ndarray, grid: tuple[int, int], normalize: Normalization) -> list[np.ndarray]:
        """Give, for each cell of the grid, the normalised patch of every image as float64 rows."""
        grid = self._grid(grid)
        return np.hsplit(patch_rows(self._images(rows), grid, normalize).astype(np.float64), math.prod(grid))
