"""What the pretrained face networks share."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import numpy as np

from fewface.errors import InputError
from fewface.features.base import Extractor, Input, View
from fewface.imaging.threads import thread_count
from fewface.kernels.pool import pool_of
from fewface.models.locations import files_of


class Network(Input):
    """An input whose rows are embeddings of unit length."""

    costly = True

    thread_safe: ClassVar[bool] = False
    """Whether several threads may run the loaded network at once."""

    def network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        """Load the model: a function from one aligned head to its embedding."""
        raise NotImplementedError

    def model_files(self, folder: Path) -> list[Path]:
        assert self.face_model
        extra = {file.name for file in self.face_model.files if file.extra}
        files = files_of(self.face_model, self.weights_folder, folder)
        return [file for file in files if file.name not in extra]

    def extractor(self, folder: Path) -> Extractor:
        network = self.network(folder)

        def extract(heads: np.ndarray) -> np.ndarray:
            in_parallel = self.thread_safe and len(heads) > 1 and thread_count() > 1
            outputs = pool_of(thread_count()).map(network, heads) if in_parallel else map(network, heads)
            rows = np.array([np.ravel(output) for output in outputs], dtype=np.float64)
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
