"""The rows of several inputs side by side, as a method that joins others gets them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from fewface.features.base import AnyInput, Extractor, Input, View


class Joined(Input):
    kind: Literal["joined"]
    inputs: Annotated[list[AnyInput], Field(min_length=2)]

    @property
    def parts(self) -> list[Input]:
        return [part for own in self.inputs for part in own.before_virtual.parts]

    def extractor(self, folder: Path) -> Extractor:
        """For parts of one view. The workflow and a gallery give each part its own."""
        extractors = [part.extractor(folder) for part in self.parts]
        return lambda faces: np.hstack([extract(faces) for extract in extractors])

    @property
    def view(self) -> View:
        return self.parts[0].view

    @property
    def row_bytes(self) -> int:
        return sum(part.row_bytes for part in self.parts)

    @property
    def code(self) -> list[str]:
        return [path for part in self.parts for path in part.code]

    def model_files(self, folder: Path) -> list[Path]:
        return [file for part in self.parts for file in part.model_files(folder)]

    def settings(self) -> dict[str, Any]:
        return {"kind": self.kind, "inputs": [own.settings() for own in self.inputs]}
