"""`Input`, the base class of everything that turns faces into feature vectors, and its registry."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from fewface.files.atomic import sha256_of
from fewface.imaging.frames import ImageView
from fewface.models.catalog import FaceModel
from fewface.param_validation import Flag
from fewface.settings import ParamsSection, Resources, SubclassRegistry

View = ImageView | Literal["rows"]
"""The form in which an input takes each photo: an image, or "rows" for a dataset that holds vectors."""

FeatureKind = Literal["image", "patches", "histogram", "vector"]
"""What a feature vector holds: a flattened image, patches side by side, a histogram, or anything else."""

Extractor = Callable[[np.ndarray], np.ndarray]
"""A function from a stack of faces to their feature vectors, ``(n_faces, n_features)``."""


class FeatureLayout(NamedTuple):
    """The structure of an input's feature vectors.

    If an estimator has a parameter `image_shape` or `n_patches` that the user has not set, it gets the value
    from here.
    """

    rows: FeatureKind  # The kind of feature vector.
    image_shape: tuple[int, int] | None = None  # The (height, width) of a flattened image.
    n_patches: int | None = None  # The number of patches that lie side by side in each vector.


class Input(ParamsSection):
    """The settings of one input, and the code that turns each face into a feature vector, or row.

    A subclass in this package narrows `kind` to a literal, by which `INPUTS` finds it, and adds its settings
    as fields. Wherever a method takes a `folder`, relative paths in the settings start from there.
    """

    kind: str
    optional: Flag = False  # If the input is not set up, its methods are skipped instead of failing.
    resources: Resources | None = None  # The threads, memory and so on that its jobs request.

    is_expensive: ClassVar[bool] = False
    """Whether extraction is slow. If so, rows are cached per photo, and galleries store them, not crops."""

    thread_safe: ClassVar[bool] = False
    """Whether several threads may run its extractor at once."""

    face_model: ClassVar[FaceModel | None] = None
    """The catalogued face model that this input runs, if any. The setting `weights` names its folder."""

    def extractor(self, folder: Path) -> Extractor:
        """Return the function that extracts features. No face's row may depend on the other faces."""
        raise NotImplementedError

    def reuses_alignment_of(self, detector: str) -> bool:
        """Return whether the faces that `detector` has aligned can go to `extractor_for_aligned`."""
        return False

    def extractor_for_aligned(self, folder: Path) -> Extractor:
        """Return an extractor that does not align the faces again."""
        raise NotImplementedError

    @property
    def view(self) -> View:
        """Return the form in which the extractor takes each face."""
        return "grey"

    @property
    def parts(self) -> list["Input"]:
        """Return the inputs whose rows, side by side, make up this one's. Their views may differ."""
        return [self]

    @property
    def row_layout(self) -> FeatureLayout:
        """Return the structure of the feature vectors."""
        return FeatureLayout("vector")

    @property
    def row_bytes(self) -> int:
        """Return the approximate size of one feature vector, by which jobs request memory."""
        return 4 * 4096

    @property
    def n_virtual(self) -> int:
        """Return the number of virtual samples that a gallery gains for each photo."""
        return 0

    def gallery_with_virtual_samples(
        self, faces: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and labels of a gallery with its virtual samples.

        This is only called if `n_virtual` is above zero.
        """
        raise NotImplementedError

    @property
    def without_virtual_samples(self) -> "Input":
        """Return the input from whose rows the virtual samples are made, or this one if it has none.

        Those rows are flattened faces, which `gallery_with_virtual_samples` takes once they are reshaped.
        """
        return self

    @property
    def user_code_paths(self) -> list[str]:
        """Return the import paths of the user's code that this input runs."""
        return []

    @property
    def weights_folder(self) -> str | None:
        """Return the setting `weights`, or None if this kind of input has no such setting."""
        return getattr(self, "weights", None)

    def model_files(self, folder: Path) -> list[Path]:
        """Return the model files that the features depend on. Raise `InputError` if they are not set up."""
        return []

    def weights_digest(self, folder: Path) -> str:
        """Return the SHA-256 hashes of the model files, separated by "+"."""
        return "+".join(map(sha256_of, self.model_files(folder)))

    def settings(self) -> dict[str, Any]:
        """Return the settings that affect results, as JSON values that `INPUTS.build` accepts."""
        return self.model_dump(mode="json", exclude={"optional", "resources", "depends", "self_test"})

    def row_settings(self) -> dict[str, Any]:
        """Return the settings that a photo's row depends on. Those of virtual samples are not among them."""
        return self.settings()

    def sample_settings(self) -> dict[str, Any]:
        """Return the `row_settings` without those that only say where a model is."""
        return {key: value for key, value in self.row_settings().items() if key not in ("weights", "path")}


INPUTS = SubclassRegistry(Input, "kind")
"""The registry of all inputs in this package. ``INPUTS.build(settings)`` makes the one that `kind` names."""

AnyInput = Annotated[SerializeAsAny[Input], BeforeValidator(INPUTS.build)]
"""The type of a pydantic field that holds an input of any kind."""
