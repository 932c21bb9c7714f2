"""A whole method wrapped as one estimator, so that it can be a member of a fusion."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from fewface.classifiers.scoring import LabelledRows
from fewface.features.base import Input
from fewface.recognition.estimators.chain import EstimatorChain


class FusionMember(BaseEstimator):
    """One method of a fusion, as an estimator.

    If its input has virtual samples, `X` holds flattened grey images, from which it makes those samples and
    the feature vectors itself. Otherwise `X` holds feature vectors.
    """

    def __init__(self, model: EstimatorChain, input: Input) -> None:
        self.model = model
        self.input = input

    def fit(self, X: NDArray[Any], y: NDArray[np.int64], generic: LabelledRows | None = None) -> Self:
        """Fit the method, and keep its array-only scorer in `scorer_` if a gallery can store one."""
        rows, labels = (
            self.input.gallery_with_virtual_samples(self._to_images(X), y) if self.input.n_virtual else (X, y)
        )
        generic = (self._to_features(generic[0]), generic[1]) if generic else None
        self.fitted_ = self.model.fit(rows.astype(np.float32), labels.copy(), generic)
        self.classes_ = self.fitted_.classes
        if not self.input.n_virtual and self.fitted_.storable_scorer is not None:
            self.scorer_ = self.fitted_.storable_scorer
        return self

    def class_scores(self, X: NDArray[Any]) -> NDArray[np.floating]:
        """Return every class's score for each probe, with shape (probes, classes)."""
        return self.fitted_.scores(self._to_features(X))

    def _to_images(self, rows: NDArray[Any]) -> NDArray[np.uint8]:
        image_shape = self.input.without_virtual_samples.row_layout.image_shape or ()
        return rows.reshape(len(rows), *image_shape).astype(np.uint8)

    def _to_features(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        features = self.input.extractor(Path())(self._to_images(rows)) if self.input.n_virtual else rows
        return features.astype(np.float32)
