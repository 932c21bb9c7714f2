"""One method at one grid point, from faces to answers, in memory."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.config.estimators import build
from fewface.config.schema import Recipe
from fewface.datasets.cohort import cohort_faces
from fewface.errors import InputError, blamed_on
from fewface.evaluation.likeness import Likeness, PatchLikeness
from fewface.evaluation.model import Fitted
from fewface.features.base import Extractor, Input
from fewface.loading import is_builtin

_PLACES = ("weights", "path")  # settings that say where a model lies; its digest says which it is
_LARGEST = 1e38  # stands for an infinite score, which neither statistics nor JSON can hold


class Unfit(InputError):
    """A method that cannot tell strangers from enrolled people, whatever the evidence."""


@dataclass(frozen=True)
class Scored:
    """For each probe: the best person, their score and, if the method gives them, everyone's scores."""

    person: NDArray[np.int64]
    score: NDArray[np.float64]
    everyone: NDArray[np.float64] | None


@dataclass(frozen=True, eq=False)
class Identifier:
    """Its *samples* are what a gallery keeps of each photo: the face or, for a costly input, its row."""

    name: str
    recipe: Recipe
    input: Input
    folder: Path  # that relative paths in the recipe and the input start from
    seed: int
    weights: str  # a digest of the input's model files
    _cohort: dict[tuple[int, bool], NDArray[Any]] = field(default_factory=dict, init=False, repr=False)

    @property
    def foreign_code(self) -> list[str]:
        """The import paths that are not fewface's own estimators."""
        return [path for path in self.recipe.code if not is_builtin(path)] + self.input.code

    @property
    def keeps(self) -> str:
        """Equal for methods that can use each other's samples."""
        settings = {key: value for key, value in self.input.row_settings().items() if key not in _PLACES}
        return repr(settings) if self.input.costly else self.input.view

    @cached_property
    def likeness(self) -> Likeness:
        """How alike two samples are, whatever the method makes of them."""
        if self.input.costly:
            return Likeness.of_model(self.weights, self.input.view, self.samples)
        return PatchLikeness()

    def of_cohort(self, photo: int, close: bool) -> NDArray[Any]:
        """The samples of `cohort_faces`."""
        if (photo, close) not in self._cohort:
            self._cohort[photo, close] = self.samples(cohort_faces(self.input.view, photo, close))
        return self._cohort[photo, close]

    def samples(self, faces: NDArray[np.uint8]) -> NDArray[Any]:
        """`faces` are in the input's view."""
        with blamed_on(self.name):
            return self._extract(faces) if self.input.costly else faces

    def fit(self, samples: NDArray[Any], labels: NDArray[np.int64]) -> Fitted:
        with blamed_on(self.name):
            gallery = (
                self.input.gallery(samples, labels) if self.input.n_virtual else (self._rows(samples), labels)
            )
            rows, labels = gallery[0], gallery[1].copy()  # a method may change them
            return build(self.recipe, self.input.row_layout, self.folder, self.seed).fit(rows, labels)

    def answer(self, fitted: Fitted, samples: NDArray[Any]) -> Scored:
        with blamed_on(self.name):
            try:
                label, score, everyone, *_ = fitted.ask(self._rows(samples))
            except InputError as error:
                raise InputError(f"{self.name} failed: {error}") from error
        if score is None:
            raise Unfit(
                f"{self.name} gives no scores, so it cannot tell strangers. "
                "It needs class_scores, decision_function or predict_proba."
            )
        if not np.isin(label, fitted.classes).all():
            raise InputError(f"{self.name} failed: predict must give the labels that fit was given.")
        if everyone is not None:
            everyone = _finite(everyone[:, np.argsort(fitted.classes)])
        return Scored(label.astype(np.int64), _finite(score), everyone)

    @cached_property
    def _extract(self) -> Extractor:
        return self.input.extractor(self.folder)

    def _rows(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        return (samples if self.input.costly else self._extract(samples)).astype(np.float32)


def _finite(scores: NDArray[Any]) -> NDArray[np.float64]:
    return scores.astype(np.float64).clip(-_LARGEST, _LARGEST)
