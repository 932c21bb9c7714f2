"""A dataset's own rows, unchanged."""

from pathlib import Path
from typing import Literal

import numpy as np

from fewface.features.base import Extractor, Input, View


class Vectors(Input):
    kind: Literal["vectors"]

    def extractor(self, folder: Path) -> Extractor:
        return np.asarray

    @property
    def view(self) -> View:
        return "rows"
