"""Features from a function of the user's."""

import inspect
from pathlib import Path
from typing import Literal

import numpy as np

from fewface.errors import InputError, blamed_on
from fewface.features.base import Extractor, Input, View
from fewface.imaging.resize import resize_images
from fewface.loading import load
from fewface.param_validation import Flag
from fewface.settings import Settings, Size


class Function(Input):
    """`function` gets a uint8 stack of faces, at `size` if that is given, and `params` by name."""

    kind: Literal["features"]
    function: str
    size: Size | None = None
    colour: Flag = False
    params: Settings = {}  # noqa: RUF012 (pydantic copies it)

    costly = True

    def extractor(self, folder: Path) -> Extractor:
        function = load(self.function, folder)
        try:
            inspect.signature(function).bind(None, **self.params)
        except TypeError as error:
            raise InputError(f"{self.function} must take a stack of faces and `params`: {error}.") from None

        def extract(faces: np.ndarray) -> np.ndarray:
            stack = resize_images(faces, self.size) if self.size else np.array(faces)
            with blamed_on(self.function):
                rows = function(stack, **self.params)
            return self._checked(rows, len(faces))

        return extract

    def _checked(self, given: object, n: int) -> np.ndarray:
        wanted = f"{self.function} must return a row of numbers for each face, all of one length"
        try:
            rows = np.asarray(given, np.float32)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{wanted}: {error}") from error
        if rows.shape[:1] != (n,) or not rows.size:
            found = "None" if given is None else f"the shape {rows.shape}"
            raise InputError(f"{wanted}. For {n} faces it gave {found}.")
        if not np.isfinite(rows).all():
            raise InputError(f"{self.function} gave values that are NaN or infinite.")
        return rows.reshape(n, -1)

    @property
    def view(self) -> View:
        return "colour" if self.colour else "grey"

    @property
    def code(self) -> list[str]:
        return [self.function]
