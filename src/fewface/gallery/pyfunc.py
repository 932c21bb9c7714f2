"""A gallery as an MLflow pyfunc model, which identifies the faces in base64-encoded image files.

Registered models import `GalleryModel` from here, so its name and this module's must stay.
"""

import base64
import math
import tempfile
import warnings
from contextlib import chdir, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc.model import PythonModel
from mlflow.types import ColSpec, Schema

from fewface.gallery.gallery import Gallery

_GALLERY_FILE = "faces.gallery"  # The user's name for the file may be a person's.
_SCRIPT_FILE = "model.py"
_SCRIPT = f"""from mlflow.models import set_model

from {__name__} import GalleryModel

set_model(GalleryModel())
"""
_OUTPUT = Schema(
    [
        ColSpec("string", "label", required=False),
        ColSpec("string", "status"),
        ColSpec("double", "score", required=False),
        ColSpec("double", "threshold", required=False),
        ColSpec("long", "n_faces"),
    ]
)


class GalleryModel(PythonModel):
    """Identifies the main face of each file in the column ``image``, as ``fewface identify`` does."""

    def load_context(self, context: Any) -> None:
        self._gallery = Gallery.open(context.artifacts["gallery"], context.model_config["trust_code"])
        self._gallery.caveats()  # This fits the method, so a missing face model fails now, not in a request.

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        # The gallery gets only bytes, since it would take a string for a path.
        answers: list[Any] = self._gallery.identify_many(map(_decode_base64, model_input["image"]))
        columns = _OUTPUT.input_names()
        rows = [[_finite_or_none(answer[name]) for name in columns] for answer in answers]
        # With any other dtype, pandas turns None into NaN, which MLflow would send as invalid JSON.
        return pd.DataFrame(rows, index=model_input.index, columns=columns, dtype=object)


def save_model(gallery: Gallery, folder: Path) -> None:
    """Write a gallery as an MLflow model into the new `folder`. Any outside code in it must be trusted."""
    folder = folder.absolute()
    description = gallery.describe()
    inputs = description["input"].get("inputs", [description["input"]])
    needs_hub = any(settings.get("repository") for settings in inputs)
    with tempfile.TemporaryDirectory() as scratch:
        # Unlike a copy of the file, this records where the gallery's code and face model are now.
        gallery.save(Path(scratch, _GALLERY_FILE))
        Path(scratch, _SCRIPT_FILE).write_text(_SCRIPT)
        # MLflow records paths as they are given, and copies any uv project in the current folder.
        with chdir(scratch), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*An input example was not provided")  # It would be a face.
            mlflow.pyfunc.save_model(
                str(folder),
                python_model=_SCRIPT_FILE,
                artifacts={"gallery": _GALLERY_FILE},
                model_config={"trust_code": bool(description["outside_code"])},
                signature=ModelSignature(Schema([ColSpec("string", "image")]), _OUTPUT),
                pip_requirements=[f"fewface{'[deep]' if needs_hub else ''}=={version('fewface')}"],
            )
    # MLflow records the script's absolute path, but uses only its name.
    model = Model.load(folder)
    model.flavors[mlflow.pyfunc.FLAVOR_NAME]["model_code_path"] = _SCRIPT_FILE
    model.save(folder / "MLmodel")


def _decode_base64(text: Any) -> bytes:
    """Return the bytes that a text encodes, ignoring line breaks, or none if it is not base64."""
    if isinstance(text, str):
        with suppress(ValueError):
            return base64.b64decode("".join(text.split()), validate=True)
    return b""


def _finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
