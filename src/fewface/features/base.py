"""What an input is: the link from faces to rows."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from fewface.files.atomic import sha256_of
from fewface.imaging.frames import ImageView
from fewface.models.catalog import FaceModel
from fewface.param_validation import Flag
from fewface.settings import Kinds, ParamsSection, Resources

View = ImageView | Literal["rows"]
"""What an input is given of each photo: an image, or the dataset's own row."""

Rows = Literal["image", "patches", "histogram", "vector"]
Extractor = Callable[[np.ndarray], np.ndarray]


class Layout(NamedTuple):
    """What the rows are. An estimator with a parameter named as one of the other fields is told its value."""

    rows: Rows
    image_shape: tuple[int, int] | None = None
    n_patches: int | None = None


class Input(ParamsSection):
    """One kind of input. A subclass in this package narrows `kind` to a literal, and adds its settings."""

    kind: str
    optional: Flag = False
    resources: Resources | None = None

    costly: ClassVar[bool] = False
    """Whether rows are cached photo by photo, and kept by a gallery in place of the faces."""

    face_model: ClassVar[FaceModel | None] = None
    """The model of `fewface models` that it runs, whose folder it takes as `weights`."""

    def extractor(self, folder: Path) -> Extractor:
        """A function from a stack of faces to a row for each, where no row depends on another face."""
        raise NotImplementedError

    @property
    def view(self) -> View:
        return "grey"

    @property
    def parts(self) -> list["Input"]:
        """The inputs whose rows, side by side, are its own. Each may have another view."""
        return [self]

    @property
    def row_layout(self) -> Layout:
        return Layout("vector")

    @property
    def row_bytes(self) -> int:
        """About how large a row is, for a job's request of memory."""
        return 4 * 4096

    @property
    def n_virtual(self) -> int:
        """How many virtual samples `gallery` adds for each photo."""
        return 0

    def gallery(self, faces: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and labels of a gallery with its virtual samples. Only called where there are some."""
        raise NotImplementedError

    @property
    def before_virtual(self) -> "Input":
        """An input without virtual samples. If this one has any, its rows are faces that `gallery` takes."""
        return self

    @property
    def code(self) -> list[str]:
        """The import paths of the user's code that it runs."""
        return []

    @property
    def weights_folder(self) -> str | None:
        return getattr(self, "weights", None)

    def model_files(self, folder: Path) -> list[Path]:
        """The files that the rows depend on. Raises `InputError` if the input is not set up."""
        return []

    def weights_digest(self, folder: Path) -> str:
        """The SHA-256s of the model files."""
        return "+".join(map(sha256_of, self.model_files(folder)))

    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"optional", "resources"})

    def row_settings(self) -> dict[str, Any]:
        """Those of the settings that a photo's own row depends on."""
        return self.settings()


INPUTS = Kinds(Input, "kind")
AnyInput = Annotated[SerializeAsAny[Input], BeforeValidator(INPUTS.build)]
