"""One method at one grid point, from faces to answers, in memory."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.config.estimators import build
from fewface.config.schema import Recipe
from fewface.evaluation.answers import Answers
from fewface.evaluation.model import Fitted
from fewface.features.base import Extractor, Input
from fewface.loading import is_builtin


@dataclass(frozen=True)
class Identifier:
    """Its *samples* are what a gallery keeps of each photo: the face or, for a costly input, its row."""

    name: str
    recipe: Recipe
    input: Input
    folder: Path  # that relative paths in the recipe and the input start from
    seed: int
    weights: str  # a digest of the input's model files

    @property
    def foreign_code(self) -> list[str]:
        """The import paths that are not fewface's own estimators."""
        return [path for path in self.recipe.code if not is_builtin(path)] + self.input.code

    def samples(self, faces: NDArray[np.uint8]) -> NDArray[Any]:
        """`faces` are in the input's view."""
        return self._extract(faces) if self.input.costly else faces

    def fit(self, samples: NDArray[Any], labels: NDArray[np.int64]) -> Fitted:
        gallery = (
            self.input.gallery(samples, labels) if self.input.n_virtual else (self._rows(samples), labels)
        )
        return build(self.recipe, self.input.row_layout, self.folder, self.seed).fit(*gallery)

    def answer(self, fitted: Fitted, samples: NDArray[Any]) -> Answers:
        return fitted.ask(self._rows(samples))

    @cached_property
    def _extract(self) -> Extractor:
        return self.input.extractor(self.folder)

    def _rows(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        return (samples if self.input.costly else self._extract(samples)).astype(np.float32)
