"""Loading ONNX networks into ONNX Runtime, which runs them about three times as fast as OpenCV does."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fewface.files.array_cache import load_cached_arrays, save_arrays
from fewface.models.catalog import FaceModel
from fewface.models.locations import damaged_weights_error, models_folder


def open_session(network: Path | bytes) -> Any:
    """Return an inference session that runs on its caller's thread. Several threads may share it."""
    # Otherwise the import starts a thread that uploads telemetry, and a forked child hangs at its exit.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # ONNX Runtime's threads would not survive a fork, so fewface's threads share out the faces instead.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Errors reach the user as exceptions, so they need no log.
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])


def open_catalogued_network(model: FaceModel, file: Path, any_size: bool = False) -> Any:
    """Return a session for one of a model's files. With `any_size`, it takes images of any size.

    The file must first be edited, and the library for that is slow to import, so the result is cached.
    """
    content = file.read_bytes()
    key = hashlib.sha256(content).hexdigest()
    cache_file = models_folder() / "edited" / f"{key}-{'any' if any_size else 'fixed'}-size.npz"
    try:
        if cached := load_cached_arrays(cache_file, ["network"]):
            return open_session(cached["network"].tobytes())
        content = _edited(content, any_size)
        session = open_session(content)
    except Exception as error:  # The errors of ONNX Runtime and of protobuf share no base class.
        raise damaged_weights_error(model, file) from error
    with suppress(OSError):  # A read-only home folder only costs the time again.
        save_arrays(cache_file, {"network": np.frombuffer(content, np.uint8)})
    return session


def _edited(content: bytes, any_size: bool) -> bytes:
    """Return a network with constant weights and, with `any_size`, without fixed image dimensions."""
    import onnx

    network = onnx.load_from_string(content)
    graph = network.graph
    if network.ir_version >= 4:  # From this version, a weight that is listed as an input cannot be optimized.
        weights = {tensor.name for tensor in graph.initializer}
        inputs = [value for value in graph.input if value.name not in weights]
        del graph.input[:]
        graph.input.extend(inputs)
    if any_size:
        height, width = graph.input[0].type.tensor_type.shape.dim[2:]
        height.dim_param, width.dim_param = "height", "width"
        for output in graph.output:
            output.type.tensor_type.ClearField("shape")
        del graph.value_info[:]
    return network.SerializeToString()
