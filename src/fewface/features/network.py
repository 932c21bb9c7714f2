"""The base class of the inputs that run a pretrained face model."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import numpy as np

from fewface.errors import InputError
from fewface.features.base import Extractor, Input, View
from fewface.imaging.threads import thread_count
from fewface.kernels.pool import shared_thread_pool
from fewface.models.locations import locate_model_files


class FaceModelInput(Input):
    """An input whose feature vectors are a face model's embeddings, scaled to unit length."""

    is_expensive = True

    thread_safe: ClassVar[bool] = False
    """Whether several threads may run the loaded network at once."""

    def load_network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        """Load the model, and return a function from one aligned RGB head to its embedding."""
        raise NotImplementedError

    def model_files(self, folder: Path) -> list[Path]:
        """Return the model's required files. The optional ones play no part in the embeddings."""
        assert self.face_model
        optional_names = {file.name for file in self.face_model.files if file.optional}
        files = locate_model_files(self.face_model, self.weights_folder, folder)
        return [file for file in files if file.name not in optional_names]

    def extractor(self, folder: Path) -> Extractor:
        network = self.load_network(folder)

        def extract(heads: np.ndarray) -> np.ndarray:
            in_parallel = self.thread_safe and len(heads) > 1 and thread_count() > 1
            outputs = (
                shared_thread_pool(thread_count()).map(network, heads) if in_parallel else map(network, heads)
            )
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


def require_module(module: str, package: str) -> None:
    """Raise `InputError` if `module` cannot be imported, with the advice to install `package`."""
    if find_spec(module) is None:
        raise InputError(f"This input needs the package {module}: pip install {package}")
