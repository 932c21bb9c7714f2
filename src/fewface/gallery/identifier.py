"""One method at one grid point, from faces to answers, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.config.schema import Recipe
from fewface.datasets.cohort import cohort_faces
from fewface.errors import InputError, blamed_on
from fewface.evaluation.fitted import Fitted
from fewface.evaluation.likeness import Likeness, PatchLikeness
from fewface.features.base import Extractor, Input, View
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
    """Its *samples* are what a gallery keeps of each photo: the face or, for a costly input, its row.

    Where the input has several parts, a sample is a record with a field for each.
    """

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

    @cached_property
    def parts(self) -> list["Identifier"]:
        """For each part of the input, one that makes its samples. Only they have `samples` and `likeness`."""
        if len(parts := self.input.parts) == 1:
            return [self]
        return [replace(self, input=part, weights=part.weights_digest(self.folder)) for part in parts]

    @property
    def views(self) -> list[View]:
        return [part.view for part in self.input.parts]

    @property
    def costly(self) -> bool:
        return any(part.costly for part in self.input.parts)

    @property
    def keeps(self) -> str:
        """Equal for methods that can use each other's samples."""
        return " and ".join(map(_kept, self.input.parts))

    @cached_property
    def likeness(self) -> Likeness:
        """How alike two samples are, whatever the method makes of them."""
        if self.input.costly:
            return Likeness.of_model(self.weights, self.input.view, self.samples)
        return PatchLikeness()

    def of_cohort(self, photo: int, close: bool) -> NDArray[Any]:
        """The samples of `cohort_faces`."""
        if len(self.parts) > 1:
            return joined([part.of_cohort(photo, close and not part.costly) for part in self.parts])
        if (photo, close) not in self._cohort:
            self._cohort[photo, close] = self.samples(cohort_faces(self.input.view, photo, close))
        return self._cohort[photo, close]

    def samples_from(self, faces: Mapping[View, NDArray[np.uint8]]) -> NDArray[Any]:
        """`faces` has the same ones in each of its `views`."""
        return joined([part.samples(faces[part.input.view]) for part in self.parts])

    def samples(self, faces: NDArray[np.uint8]) -> NDArray[Any]:
        """`faces` are in the input's view."""
        with blamed_on(self.name):
            return self._extract(faces) if self.input.costly else faces

    def fit(self, samples: NDArray[Any], labels: NDArray[np.int64]) -> Fitted:
        from fewface.config.estimators import build  # scikit-learn is slow to import

        with blamed_on(self.name):
            if self.input.n_virtual:
                *parts, labels = self.input.gallery(samples, labels)
            else:
                parts = self._rows(samples)
            model = build(self.recipe, self.input, self.folder, self.seed, [own.shape[1] for own in parts])
            rows = np.hstack(parts) if len(parts) > 1 else parts[0]
            return model.fit(rows, labels.copy())  # a method may change them

    def fit_part(
        self, samples: NDArray[Any], labels: NDArray[np.int64], kept: NDArray[np.bool_], whole: Fitted | None
    ) -> Fitted:
        """On the `kept` samples, with labels numbered anew. `whole`, the fit on all, may spare the work."""
        labels = np.unique(labels[kept], return_inverse=True)[1]
        part = whole.only(kept, labels) if whole and not self.input.n_virtual else None
        return part or self.fit(samples[kept], labels)

    def answer(self, fitted: Fitted, samples: NDArray[Any]) -> Scored:
        with blamed_on(self.name):
            try:
                label, score, everyone, *_ = fitted.ask(np.hstack(self._rows(samples)))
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

    def _rows(self, samples: NDArray[Any]) -> list[NDArray[np.float32]]:
        """Those of each part."""
        kept = zip(self.parts, fields(samples), strict=True)
        return [(own if part.costly else part._extract(own)).astype(np.float32) for part, own in kept]


def joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """The samples of a whole input, from those of its parts."""
    if len(parts) == 1:
        return parts[0]
    samples = np.empty(len(parts[0]), [(f"part{i}", own.dtype, own.shape[1:]) for i, own in enumerate(parts)])
    for field_, own in zip(fields(samples), parts, strict=True):
        field_[:] = own
    return samples


def fields(samples: NDArray[Any]) -> list[NDArray[Any]]:
    """The samples of each part."""
    return [samples[name] for name in samples.dtype.names or ()] or [samples]


def _kept(spec: Input) -> str:
    settings = {key: value for key, value in spec.row_settings().items() if key not in _PLACES}
    return repr(settings) if spec.costly else spec.view


def _finite(scores: NDArray[Any]) -> NDArray[np.float64]:
    return scores.astype(np.float64).clip(-_LARGEST, _LARGEST)
