"""Deep features from an ONNX face model."""

from pathlib import Path

import numpy as np

from fewface.errors import InputError, suggest
from fewface.features.embedding import embed_each
from fewface.features.embedding_settings import OnnxSettings
from fewface.imaging.frames import COLOUR, Frame
from fewface.imaging.geometry import to_grey
from fewface.imaging.threads import thread_count

# The eyes of the 112x112 template on which ArcFace, SFace and most other face models are trained.
_TEMPLATE_SIDE, _EYE_DISTANCE, _EYE_HEIGHT = 112, 35.24, 51.6


def model_input(face: np.ndarray, settings: OnnxSettings) -> np.ndarray:
    """Cut and scale one colour frame as the model wants it, without the batch axis."""
    height, width = settings.size
    middle = complex((width - 1) / 2, height * _EYE_HEIGHT / _TEMPLATE_SIDE)
    half = height * _EYE_DISTANCE / _TEMPLATE_SIDE / 2
    rgb = Frame(settings.size, middle - half, middle + half).cut(face, COLOUR.left, COLOUR.right)
    pixels = {"rgb": rgb, "bgr": rgb[..., ::-1], "grey": to_grey(rgb)[..., None]}[settings.channels]
    depth = pixels.shape[2]
    values = ((pixels - np.array(settings.mean[:depth])) * settings.scale[:depth]).astype(np.float32)
    return values.transpose(2, 0, 1) if settings.layout == "nchw" else values


def embed(faces_rgb: np.ndarray, settings: OnnxSettings, root: Path) -> np.ndarray:
    """Turn `find_face`'s colour frames into (n, d) float32 rows of unit length."""
    (path,) = settings.model_files(root)
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 4  # errors reach the user as exceptions
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{path} is not a usable ONNX model: {error}") from error

    outputs = [output.name for output in session.get_outputs()]
    output = settings.output or outputs[0]
    if output not in outputs:
        raise InputError(f"{path} has no output {output!r}. {suggest(output, outputs)}")
    wanted = session.get_inputs()[0]

    def run(face: np.ndarray) -> np.ndarray:
        batch = model_input(face, settings)[None]
        try:
            return session.run([output], {wanted.name: batch})[0]
        except Exception as error:
            raise InputError(
                f"{path} takes {wanted.type} of shape {wanted.shape}, and failed on float of shape "
                f"{list(batch.shape)}. Check `size`, `channels` and `layout`. It said: {error}"
            ) from error

    return embed_each(faces_rgb, run)
