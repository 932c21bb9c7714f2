"""The base class of the methods that learn how faces vary from generic people, who are not in the gallery."""

from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_X_y

from fewface.classifiers.base import ScoringClassifier
from fewface.classifiers.scoring import LabelledRows
from fewface.errors import InputError


class GenericLearner(ScoringClassifier):
    """A classifier whose ``fit`` also takes the images of generic people."""

    @abstractmethod
    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None = None) -> None:
        """Fit on the gallery, and on the rows and labels of generic people if there are any."""

    def fit(self, X: ArrayLike, y: ArrayLike, generic: tuple[ArrayLike, ArrayLike] | None = None) -> Self:
        """Fit on the gallery `X`, `y`, and learn how faces vary from `generic`.

        `generic` holds the flattened images and the labels of people outside the gallery, with each person's
        neutral image first. Without it, a method that needs such images uses the gallery's.
        """
        gallery, people = self._validate_gallery(X, y)
        self._fit(gallery, people, None if generic is None else self._validate_generic(*generic))
        return self

    def _validate_generic(self, X: ArrayLike, y: ArrayLike) -> LabelledRows:
        rows, labels = check_X_y(X, y)
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                f"Generic images have {rows.shape[1]} pixels and the gallery's have {self.n_features_in_}: "
                "resize them alike."
            )
        if shared := set(labels.tolist()) & set(self.classes_.tolist()):
            raise InputError(
                f"{min(shared)!r} is in both the gallery and the generic set: "
                "take the generic images from other people, under other labels."
            )
        return rows, labels

    def _variation_pairs(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the row indices ``(neutral, varied)`` that pair a person's first image with each later one.

        Raise an `InputError` if nobody has a second image.
        """
        _, first_rows, person = np.unique(labels, return_index=True, return_inverse=True)
        varied = np.delete(np.arange(len(labels)), first_rows)
        if len(varied) == 0:
            raise InputError(
                f"{type(self).__name__} learns how faces vary, and has only 1 sample of each person to learn "
                "from. It needs people outside the gallery with two photos or more: set `generic_people` in "
                "the protocol, or pass generic=(X, y) to fit."
            )
        return first_rows[person[varied]], varied
