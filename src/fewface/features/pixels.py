"""The input `pixels`: the face's grey values."""

import math
from pathlib import Path
from typing import Literal

from fewface.features.base import Extractor, FeatureLayout, Input
from fewface.imaging.resize import resize_images
from fewface.settings import Size


class PixelsInput(Input):
    """The grey face, resized to `size` (height, width) and flattened."""

    kind: Literal["pixels"]
    size: Size = (32, 32)

    def extractor(self, folder: Path) -> Extractor:
        return lambda faces: resize_images(faces, self.size).reshape(len(faces), -1)

    @property
    def row_layout(self) -> FeatureLayout:
        return FeatureLayout("image", image_shape=self.size)

    @property
    def row_bytes(self) -> int:
        return 4 * math.prod(self.size)
