"""Deep features from an ONNX face model."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import FiniteFloat, model_validator

from fewface.errors import InputError, suggest
from fewface.features.network import Network, require
from fewface.imaging.frames import COLOUR, Frame
from fewface.imaging.geometry import to_grey
from fewface.models.locations import resolve
from fewface.param_validation import Positive
from fewface.settings import Size, repeated

# The eyes of the 112x112 template on which ArcFace, SFace and most other face models are trained.
_TEMPLATE_SIDE, _EYE_DISTANCE, _EYE_HEIGHT = 112, 35.24, 51.6


class Onnx(Network):
    """A model from a Hugging Face `repository` and its `file`, or from a local `path`.

    The model is given ``(pixel - mean) * scale`` for pixels of 0 to 255, at `size` (height, width), with
    `mean` and `scale` in the order of `channels`. The defaults suit SFace.
    """

    kind: Literal["onnx"]
    repository: str | None = None
    file: str | None = None
    revision: str | None = None
    path: str | None = None
    size: Size = (112, 112)
    channels: Literal["rgb", "bgr", "grey"] = "rgb"
    layout: Literal["nchw", "nhwc"] = "nchw"
    mean: Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat], repeated(3)] = (0.0, 0.0, 0.0)
    scale: Annotated[tuple[Positive, Positive, Positive], repeated(3)] = (1.0, 1.0, 1.0)
    output: str | None = None

    thread_safe = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        from_hub = self.repository and self.file and not self.path
        local = self.path and not (self.repository or self.file or self.revision)
        if not (from_hub or local):
            raise ValueError("give either `repository` and `file`, or `path`")
        return self

    def model_files(self, folder: Path) -> list[Path]:
        """The model, then the files that hold its external weights, downloaded if need be."""
        require("onnxruntime", "onnxruntime")
        require("onnx", "onnx")
        if self.path is None:
            model = self._from_hub(str(self.file), self.revision)
            beside = str(self.file).removesuffix(model.name)
            commit = model.parents[beside.count("/")].name  # the cache's folder, so that the files match
            return [model, *(self._from_hub(beside + name, commit) for name in _external_files(model))]
        model = resolve(self.path, folder)
        if not model.is_file():
            raise InputError(f"There is no ONNX model at {model}. Set `path` to the model's file.")
        external = [model.parent / name for name in _external_files(model)]
        for file in external:
            if not file.is_file():
                raise InputError(f"{model} keeps weights in {file}, which is missing.")
        return [model, *external]

    def _from_hub(self, file: str, revision: str | None) -> Path:
        require("huggingface_hub", "huggingface-hub")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        repository = str(self.repository)
        try:
            cached = try_to_load_from_cache(repository, file, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
            return Path(hf_hub_download(repository, file, revision=revision))
        except Exception as error:  # the client's errors and those of its transports share no base class
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(
                f"{file} could not be downloaded from the Hugging Face repository {repository} ({reason}). "
                "Check both names, or get the file another way and name it with `path`."
            ) from error

    def model_input(self, head: np.ndarray) -> np.ndarray:
        """Cut and scale one head as the model wants it, without the batch axis."""
        height, width = self.size
        middle = complex((width - 1) / 2, height * _EYE_HEIGHT / _TEMPLATE_SIDE)
        half = height * _EYE_DISTANCE / _TEMPLATE_SIDE / 2
        rgb = Frame(self.size, middle - half, middle + half).cut(head, COLOUR.left, COLOUR.right)
        pixels = {"rgb": rgb, "bgr": rgb[..., ::-1], "grey": to_grey(rgb)[..., None]}[self.channels]
        depth = pixels.shape[2]
        values = ((pixels - np.array(self.mean[:depth])) * self.scale[:depth]).astype(np.float32)
        return values.transpose(2, 0, 1) if self.layout == "nchw" else values

    def network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        path = self.model_files(folder)[0]
        # Otherwise the import starts a thread that uploads telemetry, and a forked child hangs at its exit.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Its own threads would not survive a fork, so fewface's threads share out the faces.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # errors reach the user as exceptions
        try:
            session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{path} is not a usable ONNX model: {error}") from error

        outputs = [output.name for output in session.get_outputs()]
        output = self.output or outputs[0]
        if output not in outputs:
            raise InputError(f"{path} has no output {output!r}. {suggest(output, outputs)}")
        wanted = session.get_inputs()[0]

        def run(head: np.ndarray) -> np.ndarray:
            batch = self.model_input(head)[None]
            try:
                return session.run([output], {wanted.name: batch})[0]
            except Exception as error:
                raise InputError(
                    f"{path} takes {wanted.type} of shape {wanted.shape}, and failed on float of shape "
                    f"{list(batch.shape)}. Check `size`, `channels` and `layout`. It said: {error}"
                ) from error

        return run


def _external_files(model: Path) -> list[str]:
    """The files beside a model that its tensors refer to, wherever in the graph they stand."""
    if model.suffix == ".ort":  # ONNX Runtime's own format, which is one file
        return []
    import onnx
    from google.protobuf.message import DecodeError, Message

    def locations(part: Any) -> Iterator[str]:
        if isinstance(part, onnx.TensorProto):
            yield from (entry.value for entry in part.external_data if entry.key == "location")
            return
        for field, value in part.ListFields():
            for child in [] if not field.message_type else [value] if isinstance(value, Message) else value:
                yield from locations(child)

    try:
        names = sorted(set(locations(onnx.load(model, "protobuf", load_external_data=False))))
    except DecodeError as error:
        raise InputError(f"{model} is not a usable ONNX model: {error}") from error
    if outside := [name for name in names if Path(name).anchor or ".." in Path(name).parts]:
        raise InputError(f"{model} is not a usable ONNX model: {outside[0]!r} lies outside its folder.")
    return names
