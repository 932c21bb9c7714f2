"""The base class of the inputs that run a pretrained face model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fewface.errors import InputError
from fewface.features.base import Extractor, Input, View
from fewface.imaging.threads import thread_count
from fewface.kernels.pool import is_pool_thread, shared_thread_pool
from fewface.models.locations import locate_model_files
from fewface.param_validation import Flag


class NonFiniteEmbedding(InputError):
    """A network gave an infinite value, or one that is not a number."""


class Network(NamedTuple):
    """A loaded face network. `embed` gives an embedding for each of up to `batch_size` aligned RGB heads."""

    embed: Callable[[np.ndarray], np.ndarray | Sequence[np.ndarray]]
    batch_size: int = 1

    def extractor(self, thread_safe: bool) -> Extractor:
        """Return a function from any number of heads to their embeddings of unit length."""

        def extract(heads: np.ndarray) -> np.ndarray:
            batches = [
                heads[start : start + self.batch_size] for start in range(0, len(heads), self.batch_size)
            ]
            if thread_safe and len(batches) > 1 and thread_count() > 1 and not is_pool_thread():
                outputs = shared_thread_pool(thread_count()).map(self.embed, batches)
            else:
                outputs = map(self.embed, batches)
            rows = np.array([np.ravel(row) for output in outputs for row in output], dtype=np.float64)
            lengths = np.linalg.norm(rows, axis=1, keepdims=True)
            if not np.isfinite(lengths).all():
                raise NonFiniteEmbedding(
                    "The model gave values that are not finite. Check its `mean` and `scale`."
                )
            return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)

        return extract


class FaceModelInput(Input):
    """An input whose feature vectors are a face model's embeddings, scaled to unit length."""

    self_test: Flag = True  # Whether the model must pass the self-test before it is used.

    is_expensive = True

    def load_network(self, folder: Path) -> Network:
        """Load the model."""
        raise NotImplementedError

    def variants(self, folder: Path) -> list[Self]:
        """Return the ways to fill in the settings that the user has left open, with the most usual first."""
        return [self]

    def description(self, folder: Path) -> str:
        """Return the model's name and place, for messages."""
        return f"{self.kind} in {self.model_files(folder)[0].parent}"

    @property
    def self_test_advice(self) -> str:
        """Return a sentence on what to do if the model fails its self-test."""
        return f"`fewface models get {self.kind}` fetches the published files."

    def model_files(self, folder: Path) -> list[Path]:
        """Return the model's required files. The optional ones play no part in the embeddings."""
        assert self.face_model
        optional_names = {file.name for file in self.face_model.files if file.optional}
        files = locate_model_files(self.face_model, self.weights_folder, folder)
        return [file for file in files if file.name not in optional_names]

    def extractor(self, folder: Path) -> Extractor:
        return self.load_network(folder).extractor(self.thread_safe)

    @property
    def view(self) -> View:
        return "head"

    @property
    def row_bytes(self) -> int:
        return 4 * 512
