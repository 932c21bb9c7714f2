"""The input `onnx`: embeddings from any face model in the ONNX format."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import FiniteFloat, model_validator

from fewface.errors import InputError, suggest
from fewface.features.network import FaceModelInput, require_module
from fewface.imaging.frames import COLOUR_CROP, CropGeometry
from fewface.imaging.geometry import to_grey
from fewface.models.locations import resolve_weights_path
from fewface.param_validation import Positive
from fewface.settings import Size, broadcast_to_tuple

# The alignment template on which ArcFace, SFace and most other face models are trained, in pixels.
_TEMPLATE_SIDE = 112
_EYE_DISTANCE = 35.24
_EYE_HEIGHT = 51.6  # Measured from the top.


class OnnxInput(FaceModelInput):
    """Embeddings from an ONNX model, which is a `file` in a Hugging Face `repository`, or a local `path`.

    The model is given ``(pixel - mean) * scale`` for pixels of 0 to 255, at `size` (height, width), with
    `mean` and `scale` in the order of `channels`. `output` names the model's output that holds the embedding,
    which by default is the first. The defaults suit SFace.
    """

    kind: Literal["onnx"]
    repository: str | None = None
    file: str | None = None
    revision: str | None = None
    path: str | None = None
    size: Size = (112, 112)
    channels: Literal["rgb", "bgr", "grey"] = "rgb"
    layout: Literal["nchw", "nhwc"] = "nchw"
    mean: Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat], broadcast_to_tuple(3)] = (0.0, 0.0, 0.0)
    scale: Annotated[tuple[Positive, Positive, Positive], broadcast_to_tuple(3)] = (1.0, 1.0, 1.0)
    output: str | None = None

    thread_safe = True

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        from_hub = self.repository and self.file and not self.path
        local = self.path and not (self.repository or self.file or self.revision)
        if not (from_hub or local):
            raise ValueError("give either `repository` and `file`, or `path`")
        return self

    def model_files(self, folder: Path) -> list[Path]:
        """Return the model's file, then those of its external weights. Download them if necessary."""
        require_module("onnxruntime", "onnxruntime")
        require_module("onnx", "onnx")
        if self.path is None:
            model = self._hub_file(str(self.file), self.revision)
            subfolder = str(self.file).removesuffix(model.name)
            # The cache names a snapshot's folder after its commit, from which the weights must come too.
            commit = model.parents[subfolder.count("/")].name
            return [model, *(self._hub_file(subfolder + name, commit) for name in _external_files(model))]
        model = resolve_weights_path(self.path, folder)
        if not model.is_file():
            raise InputError(f"There is no ONNX model at {model}. Set `path` to the model's file.")
        external = [model.parent / name for name in _external_files(model)]
        for file in external:
            if not file.is_file():
                raise InputError(f"{model} keeps weights in {file}, which is missing.")
        return [model, *external]

    def _hub_file(self, file: str, revision: str | None) -> Path:
        """Return the local copy of a file in the Hugging Face repository. Download it if it is not cached."""
        require_module("huggingface_hub", "huggingface-hub")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        repository = str(self.repository)
        try:
            cached = try_to_load_from_cache(repository, file, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
            return Path(hf_hub_download(repository, file, revision=revision))
        except Exception as error:  # The client's errors and those of its transports share no base class.
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(
                f"{file} could not be downloaded from the Hugging Face repository {repository} ({reason}). "
                "Check both names, or get the file another way and name it with `path`."
            ) from error

    def preprocess(self, head: np.ndarray) -> np.ndarray:
        """Return the model's input for one aligned head, cropped and normalized, without a batch axis."""
        height, width = self.size
        between_eyes = complex((width - 1) / 2, height * _EYE_HEIGHT / _TEMPLATE_SIDE)
        half_distance = height * _EYE_DISTANCE / _TEMPLATE_SIDE / 2
        template = CropGeometry(self.size, between_eyes - half_distance, between_eyes + half_distance)
        rgb = template.align(head, COLOUR_CROP.left, COLOUR_CROP.right)
        pixels = {"rgb": rgb, "bgr": rgb[..., ::-1], "grey": to_grey(rgb)[..., None]}[self.channels]
        n_channels = pixels.shape[2]
        values = ((pixels - np.array(self.mean[:n_channels])) * self.scale[:n_channels]).astype(np.float32)
        return values.transpose(2, 0, 1) if self.layout == "nchw" else values

    def load_network(self, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
        path = self.model_files(folder)[0]
        # Otherwise the import starts a thread that uploads telemetry, and a forked child hangs at its exit.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # ONNX Runtime's threads would not survive a fork, so fewface's threads share out the faces instead.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors reach the user as exceptions, so they need no log.
        try:
            session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(f"{path} is not a usable ONNX model: {error}") from error

        outputs = [output.name for output in session.get_outputs()]
        output = self.output or outputs[0]
        if output not in outputs:
            raise InputError(f"{path} has no output {output!r}. {suggest(output, outputs)}")
        model_input = session.get_inputs()[0]

        def embed_head(head: np.ndarray) -> np.ndarray:
            batch = self.preprocess(head)[None]
            try:
                return session.run([output], {model_input.name: batch})[0]
            except Exception as error:
                raise InputError(
                    f"{path} takes {model_input.type} of shape {model_input.shape}, and failed on float of "
                    f"shape {list(batch.shape)}. Check `size`, `channels` and `layout`. "
                    f"ONNX Runtime's error: {error}"
                ) from error

        return embed_head


def _external_files(model: Path) -> list[str]:
    """Return the relative paths of the files in which a model's tensors keep external weights.

    Raise `InputError` if the model cannot be parsed, or if a path leads out of its folder.
    """
    if model.suffix == ".ort":  # ONNX Runtime's own format is always a single file.
        return []
    import onnx
    from google.protobuf.message import DecodeError, Message

    def locations(message: Any) -> Iterator[str]:
        """Yield the external file of each tensor anywhere within a protobuf message."""
        if isinstance(message, onnx.TensorProto):
            yield from (entry.value for entry in message.external_data if entry.key == "location")
            return
        for field, value in message.ListFields():
            if field.message_type:
                children = [value] if isinstance(value, Message) else value
                for child in children:
                    yield from locations(child)

    try:
        names = sorted(set(locations(onnx.load(model, "protobuf", load_external_data=False))))
    except DecodeError as error:
        raise InputError(f"{model} is not a usable ONNX model: {error}") from error
    if outside := [name for name in names if Path(name).anchor or ".." in Path(name).parts]:
        raise InputError(f"{model} is not a usable ONNX model: {outside[0]!r} lies outside its folder.")
    return names
