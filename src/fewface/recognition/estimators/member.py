"""A whole method wrapped as one estimator, so that it can be a member of a fusion."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from fewface.classifiers.scoring import Labelled
from fewface.features.base import Input
from fewface.recognition.estimators.model import Model


class Member(BaseEstimator):
    """A fusion's member. It gets the features of its input's `before_virtual`, and adds virtual samples."""

    def __init__(self, model: Model, input: Input) -> None:
        self.model = model
        self.input = input

    def fit(self, X: NDArray[Any], y: NDArray[np.int64], generic: Labelled | None = None) -> Self:
        rows, labels = self.input.gallery(self._faces(X), y) if self.input.n_virtual else (X, y)
        generic = (self._rows(generic[0]), generic[1]) if generic else None
        self.fitted_ = self.model.fit(rows.astype(np.float32), labels.copy(), generic)
        self.classes_ = self.fitted_.classes
        if not self.input.n_virtual and self.fitted_.bare is not None:
            self.scorer_ = self.fitted_.bare
        return self

    def class_scores(self, X: NDArray[Any]) -> NDArray[np.floating]:
        return self.fitted_.scores(self._rows(X))

    def _faces(self, rows: NDArray[Any]) -> NDArray[np.uint8]:
        return rows.reshape(len(rows), *self.input.before_virtual.row_layout.image_shape or ()).astype(
            np.uint8
        )

    def _rows(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        features = self.input.extractor(Path())(self._faces(rows)) if self.input.n_virtual else rows
        return features.astype(np.float32)
