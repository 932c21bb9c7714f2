"""The input `features`: feature vectors from a function that the user supplies."""

import inspect
from pathlib import Path
from typing import Literal

import numpy as np

from fewface.errors import InputError, reraise_as_input_error
from fewface.features.base import Extractor, Input, View
from fewface.imaging.resize import resize_images
from fewface.loading import import_object
from fewface.param_validation import Flag
from fewface.settings import Depends, Settings, Size


class FunctionInput(Input):
    """Feature vectors from a user's function, which is named as ``FILE.py:name`` or by an import path.

    The function gets a uint8 stack of faces, and `params` as keyword arguments. The faces are resized if
    `size` is given, and are RGB if `colour` is set.
    """

    kind: Literal["features"]
    function: str
    size: Size | None = None
    colour: Flag = False
    params: Settings = {}  # noqa: RUF012 (Pydantic copies the default.)
    depends: Depends = None

    is_expensive = True

    def extractor(self, folder: Path) -> Extractor:
        function = import_object(self.function, folder)
        try:
            inspect.signature(function).bind(None, **self.params)
        except TypeError as error:
            raise InputError(f"{self.function} must take a stack of faces and `params`: {error}.") from None

        def extract(faces: np.ndarray) -> np.ndarray:
            stack = resize_images(faces, self.size) if self.size else np.array(faces)
            with reraise_as_input_error(self.function):
                rows = function(stack, **self.params)
            return self._validated_rows(rows, len(faces))

        return extract

    def _validated_rows(self, output: object, n_faces: int) -> np.ndarray:
        """Return the function's output as float32 rows. Raise `InputError` if it is not usable."""
        requirement = f"{self.function} must return a row of numbers for each face, all of one length"
        try:
            rows = np.asarray(output, np.float32)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{requirement}: {error}") from error
        if rows.shape[:1] != (n_faces,) or not rows.size:
            actual = "None" if output is None else f"the shape {rows.shape}"
            raise InputError(f"{requirement}. For {n_faces} faces it gave {actual}.")
        if not np.isfinite(rows).all():
            raise InputError(f"{self.function} gave values that are NaN or infinite.")
        return rows.reshape(n_faces, -1)

    @property
    def view(self) -> View:
        return "colour" if self.colour else "grey"

    @property
    def user_code_paths(self) -> list[str]:
        return [self.function]
