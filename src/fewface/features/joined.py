"""The input `joined`: the feature vectors of several inputs side by side, as a fusion takes them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from fewface.features.base import AnyInput, Extractor, Input, View


class JoinedInput(Input):
    """The inputs of a fusion's members, joined without their virtual samples. The members add those."""

    kind: Literal["joined"]
    inputs: Annotated[list[AnyInput], Field(min_length=2)]

    @property
    def parts(self) -> list[Input]:
        return [part for member_input in self.inputs for part in member_input.without_virtual_samples.parts]

    def extractor(self, folder: Path) -> Extractor:
        """Return an extractor that gives the same faces to every part, so all must have one view.

        The workflow and galleries instead run each part's extractor on that part's view.
        """
        extractors = [part.extractor(folder) for part in self.parts]
        return lambda faces: np.hstack([extract(faces) for extract in extractors])

    @property
    def view(self) -> View:
        return self.parts[0].view

    @property
    def row_bytes(self) -> int:
        return sum(part.row_bytes for part in self.parts)

    @property
    def user_code_paths(self) -> list[str]:
        return [path for part in self.parts for path in part.user_code_paths]

    def model_files(self, folder: Path) -> list[Path]:
        return [file for part in self.parts for file in part.model_files(folder)]

    def settings(self) -> dict[str, Any]:
        return {"kind": self.kind, "inputs": [member_input.settings() for member_input in self.inputs]}
