"""One method at one grid point, from faces to answers, through the functions that the rules call."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fewface
from fewface.config.estimators import build
from fewface.config.schema import Dlib, Hog, Input, Onnx, Patches
from fewface.evaluation.answers import Answers, ask, with_scores
from fewface.imaging.hog import hog_features
from fewface.imaging.patches import patch_rows
from fewface.imaging.resize import resize_images
from fewface.imaging.virtual import add_virtual_samples
from fewface.pipeline.features import offered_by


@dataclass(frozen=True)
class Identifier:
    """Its *samples* are what a gallery keeps of each photo: a grey face or, for deep inputs, an embedding."""

    name: str
    recipe: dict[str, Any]
    input: Input
    folder: Path  # that relative paths in the recipe and the input start from
    seed: int
    weights: str  # a digest of the input's model files

    @property
    def is_deep(self) -> bool:
        return isinstance(self.input, Onnx | Dlib)

    @property
    def foreign_code(self) -> list[str]:
        """The import paths that are not fewface's own estimators."""
        paths = [
            self.recipe["estimator"],
            *(stage["estimator"] for stage in self.recipe["transformers"].values()),
        ]
        return [path for path in paths if path not in {f"fewface.{name}" for name in fewface.MODULES}]

    def samples(self, faces: NDArray[np.uint8]) -> NDArray[Any]:
        """`faces` are colour frames for a deep input, and grey crops otherwise."""
        if not self.is_deep:
            return faces
        return import_module(f"fewface.features.{self.input.kind}_embedding").embed(
            faces, self.input, self.folder
        )

    def fit(self, samples: NDArray[Any], labels: NDArray[np.int64]) -> Any:
        spec = self.input
        images = self._resized(samples)
        if isinstance(spec, Patches):
            images, labels = add_virtual_samples(
                images, labels, spec.symmetric, spec.blends, spec.blend_weight
            )
        return build(self.recipe, self.folder, self.seed, **offered_by(spec)).fit(self._rows(images), labels)

    def answer(self, fitted: Any, samples: NDArray[Any]) -> Answers:
        rows = self._rows(self._resized(samples))
        return with_scores(fitted, rows, ask(fitted, rows.copy()))

    def _resized(self, samples: NDArray[Any]) -> NDArray[Any]:
        return samples if isinstance(self.input, Onnx | Dlib) else resize_images(samples, self.input.size)

    def _rows(self, images: NDArray[Any]) -> NDArray[np.float32]:
        spec = self.input
        if isinstance(spec, Patches):
            return patch_rows(images, spec.grid, spec.normalize)
        if isinstance(spec, Hog):
            return hog_features(images, spec.cell, spec.bins, spec.block)
        return images.reshape(len(images), -1).astype(np.float32)
