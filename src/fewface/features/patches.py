"""The input `patches`: a face's normalized patches side by side, with virtual samples in the gallery."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fewface.features.base import Extractor, FeatureLayout, Input
from fewface.features.pixels import PixelsInput
from fewface.imaging.patches import Normalization
from fewface.imaging.resize import resize_images
from fewface.imaging.virtual import Patching
from fewface.param_validation import CountOrZero, Flag, Fraction
from fewface.settings import Size


class PatchesInput(Input):
    """The grey face, resized to `size` and cut into a `grid` of patches that are normalized separately.

    `symmetric`, `blends` and `blend_weight` set the virtual samples, as in `PatchCNRClassifier`.
    """

    kind: Literal["patches"]
    size: Size = (32, 32)
    grid: Size = (2, 2)
    normalize: Normalization = "unit"
    symmetric: Flag = True
    blends: Annotated[CountOrZero, Field(le=100)] = 3
    blend_weight: Fraction = 0.9

    @model_validator(mode="after")
    def _grid_fits(self) -> Self:
        if any(n_patches > side for n_patches, side in zip(self.grid, self.size, strict=True)):
            raise ValueError(f"the grid {list(self.grid)} is finer than the size {list(self.size)}")
        return self

    @property
    def patching(self) -> Patching:
        return Patching(self.grid, self.normalize, self.symmetric, self.blends, self.blend_weight)

    def extractor(self, folder: Path) -> Extractor:
        return lambda faces: self.patching.rows(resize_images(faces, self.size))

    def gallery_with_virtual_samples(
        self, faces: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.patching.gallery(resize_images(faces, self.size), labels)

    def row_settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"kind", "size", "grid", "normalize"})

    @property
    def n_virtual(self) -> int:
        n_symmetric = 2 if self.symmetric else 0
        return n_symmetric + self.blends

    @property
    def without_virtual_samples(self) -> Input:
        return PixelsInput(kind="pixels", size=self.size) if self.n_virtual else self

    @property
    def row_layout(self) -> FeatureLayout:
        n_patches = math.prod(self.grid)
        if n_patches == 1:
            return FeatureLayout("image", image_shape=self.size, n_patches=1)
        return FeatureLayout("patches", n_patches=n_patches)

    @property
    def row_bytes(self) -> int:
        return 4 * math.prod(self.size)
