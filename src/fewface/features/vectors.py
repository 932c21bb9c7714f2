"""The input `vectors`, for datasets that hold feature vectors instead of photos."""

from pathlib import Path
from typing import Literal

import numpy as np

from fewface.features.base import Extractor, Input, View


class VectorsInput(Input):
    """The dataset's feature vectors, unchanged."""

    kind: Literal["vectors"]

    def extractor(self, folder: Path) -> Extractor:
        return np.asarray

    @property
    def view(self) -> View:
        return "rows"
