"""The input `onnx`: embeddings from any face model in the ONNX format."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import FiniteFloat, model_validator

from fewface.errors import InputError, suggest
from fewface.features.input_format import USUAL_SCALINGS, Channels, InputFormat, Layout
from fewface.features.network import FaceModelInput, Network
from fewface.models.locations import resolve_weights_path
from fewface.models.onnx_runtime import open_session
from fewface.param_validation import Positive
from fewface.settings import Size, broadcast_to_tuple

# The types of input that a model may declare, as ONNX Runtime names them.
_INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


class OnnxInput(FaceModelInput):
    """Embeddings from an ONNX model, which is a `file` in a Hugging Face `repository`, or a local `path`.

    The model is given ``(pixel - mean) * scale`` for pixels of 0 to 255, at `size` (height, width), with
    `mean` and `scale` in the order of `channels`. `output` names the model's output that holds the embedding,
    which by default is the first. A setting that is None is taken from the model's signature, or found by
    the self-test.
    """

    kind: Literal["onnx"]
    repository: str | None = None
    file: str | None = None
    revision: str | None = None
    path: str | None = None
    size: Size | None = None
    channels: Channels | None = None
    layout: Layout | None = None
    mean: Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat], broadcast_to_tuple(3)] | None = None
    scale: Annotated[tuple[Positive, Positive, Positive], broadcast_to_tuple(3)] | None = None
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
        if find_spec("huggingface_hub") is None:
            raise InputError("A model from Hugging Face needs its client: pip install huggingface-hub")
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

    def description(self, folder: Path) -> str:
        return str(self.model_files(folder)[0])

    @property
    def self_test_advice(self) -> str:
        if self._has_scaling:
            return "Check `mean`, `scale` and `channels`, or leave them out so that fewface finds them."
        return (
            "That is its best with any usual pixel scaling and channel order. Check that `output` is "
            "a face embedding, and set `mean`, `scale` and `channels` as in its training."
        )

    def variants(self, folder: Path) -> list[Self]:
        """Return the input with each usual scaling and channel order, unless the user has set a scaling."""
        given = self._input_format(self._open(folder).get_inputs()[0].shape)
        formats = [given]
        if not self._has_scaling:
            is_open = self.channels is None and given.channels == "rgb"
            orders: list[Channels] = ["rgb", "bgr"] if is_open else [given.channels]
            formats = [
                given._replace(channels=order, mean=mean[::-1], scale=scale[::-1])
                if order == "bgr"
                else given._replace(channels=order, mean=mean, scale=scale)
                for order in orders
                for mean, scale in USUAL_SCALINGS
            ]
        return [self.model_validate(self.model_dump() | input_format._asdict()) for input_format in formats]

    def load_network(self, folder: Path) -> Network:
        path, session = self.description(folder), self._open(folder)
        outputs = [output.name for output in session.get_outputs()]
        output = self.output or outputs[0]
        if output not in outputs:
            raise InputError(f"{path} has no output {output!r}. {suggest(output, outputs)}")
        model_input = session.get_inputs()[0]
        name, shape, dtype = model_input.name, model_input.shape, _INPUT_TYPES[model_input.type]
        input_format = self._input_format(shape)
        batch_size = (shape and _fixed(shape[0])) or 1

        def embed(heads: np.ndarray) -> np.ndarray:
            tensors = [input_format.tensor(head) for head in heads]
            batch = np.array(tensors + tensors[:1] * (batch_size - len(heads)), dtype, order="C")
            try:
                return session.run([output], {name: batch})[0].reshape(batch_size, -1)[: len(heads)]
            except Exception as error:  # ONNX Runtime's errors share no base class.
                raise InputError(
                    f"{path} takes the shape {shape}, and failed on {list(batch.shape)}. "
                    f"Check `size`, `channels` and `layout`. ONNX Runtime's error: {error}"
                ) from error

        return Network(embed, batch_size)

    @property
    def _has_scaling(self) -> bool:
        return self.mean is not None or self.scale is not None

    def _open(self, folder: Path) -> Any:
        """Return the model's session. Raise `InputError` unless it takes one batch of images."""
        path = self.model_files(folder)[0]
        try:
            session = open_session(path)
        except Exception as error:
            raise InputError(f"{path} is not a usable ONNX model: {error}") from error
        inputs = session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) not in (0, 4) or inputs[0].type not in _INPUT_TYPES:
            taken = " and ".join(f"{value.type} of shape {value.shape}" for value in inputs) or "nothing"
            raise InputError(f"{path} takes {taken}, and a face model takes one batch of images.")
        return session

    def _input_format(self, shape: list[Any]) -> InputFormat:
        """Return the user's settings, completed by the shape of the model's input and then by SFace's."""
        sides = [_fixed(side) for side in shape[1:]] or [None] * 3
        layout = self.layout or ("nhwc" if sides[2] in (1, 3) else "nchw")
        n_channels, height, width = sides if layout == "nchw" else (sides[2], *sides[:2])
        default = InputFormat()
        return InputFormat(
            self.size or (height or default.size[0], width or default.size[1]),
            self.channels or ("grey" if n_channels == 1 else default.channels),
            layout,
            self.mean or default.mean,
            self.scale or default.scale,
        )


def _fixed(dimension: Any) -> int | None:
    """Return the length of a dimension in a model's signature, or None if it may vary."""
    return dimension if isinstance(dimension, int) and dimension > 0 else None


def _external_files(model: Path) -> list[str]:
    """Return the relative paths of the files in which a model's tensors keep external weights.

    Raise `InputError` if the model cannot be parsed, or if a path leads out of its folder.
    """
    # ONNX Runtime's own format is always a single file. Searching for the key saves a slow import.
    if model.suffix == ".ort" or b"location" not in model.read_bytes():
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
