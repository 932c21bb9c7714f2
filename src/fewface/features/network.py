"""What the pretrained face networks share."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from fewface.errors import InputError
from fewface.features.base import Extractor, Input, View


class Network(Input):
    """An input whose rows are embeddings of unit length."""

    costly = True

    def network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        """Load the model: a function from one aligned head to its embedding."""
        raise NotImplementedError

    def extractor(self, folder: Path) -> Extractor:
        network = self.network(folder)

        def extract(heads: np.ndarray) -> np.ndarray:
            rows = np.array([np.ravel(network(head)) for head in heads], dtype=np.float64)
            lengths = np.linalg.norm(rows, axis=1, keepdims=True)
            if not np.isfinite(lengths).all():
                raise InputError("The model gave values that are not finite. Check its `mean` and `scale`.")
            return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)

        return extract

    @property
    def view(self) -> View:
        return "head"

    @property
    def row_bytes(self) -> int:
        return 4 * 512


def require(module: str, package: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"These deep features need the package {module}: pip install {package}")


def resolve(path: str, folder: Path) -> Path:
    expanded = os.path.expandvars(path.replace("\\", "/"))
    resolved = folder / Path(expanded).expanduser()
    if "$" in expanded and not resolved.exists():
        raise InputError(f"The weights are not set up: {path} uses an environment variable that is not set.")
    return resolved
