"""Which pretrained face network to use, and where its weights are. Nothing heavy is imported here."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from fewface.errors import InputError
from fewface.hints import Count, Positive


def _repeated(times: int) -> BeforeValidator:
    def repeat(value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value] * times

    return BeforeValidator(repeat)


Side = Annotated[Count, Field(le=1024)]


def _require(module: str, package: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"These deep features need the package {module}: pip install {package}")


def _resolve(path: str, root: Path) -> Path:
    expanded = os.path.expandvars(path.replace("\\", "/"))
    resolved = root / Path(expanded).expanduser()
    if "$" in expanded and not resolved.exists():
        raise InputError(f"The weights are not set up: {path} uses an environment variable that is not set.")
    return resolved


class OnnxSettings(BaseModel):
    """An ONNX face model, from a Hugging Face `repository` and its `file`, or from a local `path`.

    The model is given ``(pixel - mean) * scale`` for pixels of 0 to 255, at `size` (height, width), with
    `mean` and `scale` in the order of `channels`. The defaults suit SFace.
    """

    model_config = ConfigDict(extra="forbid")

    repository: str | None = None
    file: str | None = None
    revision: str | None = None
    path: str | None = None
    size: Annotated[tuple[Side, Side], _repeated(2)] = (112, 112)
    channels: Literal["rgb", "bgr", "grey"] = "rgb"
    layout: Literal["nchw", "nhwc"] = "nchw"
    mean: Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat], _repeated(3)] = (0.0, 0.0, 0.0)
    scale: Annotated[tuple[Positive, Positive, Positive], _repeated(3)] = (1.0, 1.0, 1.0)
    output: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        from_hub = self.repository and self.file and not self.path
        local = self.path and not (self.repository or self.file or self.revision)
        if not (from_hub or local):
            raise ValueError("give either `repository` and `file`, or `path`")
        return self

    def model_files(self, root: Path) -> list[Path]:
        """The model's file, downloaded if it is not yet in Hugging Face's cache."""
        _require("onnxruntime", "onnxruntime")
        if self.path is None:
            return [self._from_hub()]
        path = _resolve(self.path, root)
        if not path.is_file():
            raise InputError(f"There is no ONNX model at {path}. Set `path` to the model's file.")
        return [path]

    def _from_hub(self) -> Path:
        _require("huggingface_hub", "huggingface-hub")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        repository, file = str(self.repository), str(self.file)
        try:
            cached = try_to_load_from_cache(repository, file, revision=self.revision)
            if isinstance(cached, str):
                return Path(cached)
            return Path(hf_hub_download(repository, file, revision=self.revision))
        except Exception as error:  # the client's errors and those of its transports share no base class
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(
                f"{file} could not be downloaded from the Hugging Face repository {repository} ({reason}). "
                "Check both names, or get the file another way and name it with `path`."
            ) from error


class DlibSettings(BaseModel):
    """dlib's ResNet. `weights` is the folder of its two files."""

    model_config = ConfigDict(extra="forbid")

    weights: str = "$FEWFACE_DLIB"

    def model_files(self, root: Path) -> list[Path]:
        """The 5-point landmark model and the network."""
        names = ["shape_predictor_5_face_landmarks.dat", "dlib_face_recognition_resnet_model_v1.dat"]
        advice = f"Unpack {' and '.join(names)} from github.com/davisking/dlib-models into that folder."
        try:
            folder = _resolve(self.weights, root)
        except InputError as error:
            raise InputError(f"{error} Set it to a folder. {advice}") from None
        files = [folder / name for name in names]
        if not all(file.is_file() for file in files):
            raise InputError(f"dlib's weights are not in {folder}. {advice}")
        _require("dlib", "dlib")
        return files
