"""The input `hog`: histograms of oriented gradients (HOG)."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fewface.features.base import Extractor, FeatureLayout, Input
from fewface.imaging.hog import hog_features
from fewface.imaging.resize import resize_images
from fewface.param_validation import Count
from fewface.settings import Size


class HogInput(Input):
    """HOG features of the grey face, after it is resized to `size`.

    `cell` is the side of a cell in pixels, and `bins` the number of orientations. `block` is the side, in
    cells, of the blocks that are normalized together.
    """

    kind: Literal["hog"]
    size: Size = (80, 80)
    cell: Annotated[Count, Field(ge=2)] = 10
    bins: Annotated[Count, Field(ge=2, le=180)] = 8
    block: Count = 1

    @model_validator(mode="after")
    def _cells_fit(self) -> Self:
        if any(side % self.cell or side < self.cell * self.block for side in self.size):
            nearest = [max(round(side / self.cell), self.block) * self.cell for side in self.size]
            raise ValueError(
                f"the size must be a whole number of {self.cell}-pixel cells, and hold at least one block. "
                f"The nearest such size is {nearest}"
            )
        return self

    def extractor(self, folder: Path) -> Extractor:
        return lambda faces: hog_features(resize_images(faces, self.size), self.cell, self.bins, self.block)

    @property
    def row_layout(self) -> FeatureLayout:
        return FeatureLayout("histogram")

    @property
    def row_bytes(self) -> int:
        return 4 * math.prod(self.size) // self.cell**2 * self.bins * self.block**2
