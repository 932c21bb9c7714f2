"""Networks with the inputs and outputs of YuNet and SFace, served as their maker serves them."""

import bz2
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from fewface.detectors import yunet
from fewface.detectors.framing import frame
from fewface.features.sface import five_points
from fewface.gallery.checkup import N_PEOPLE, photos_to_check
from fewface.models.catalog import MODELS, SFACE


def network(nodes, constants, given, shape, outputs):
    graph = helper.make_graph(
        nodes,
        "generated",
        [helper.make_tensor_value_info(given, TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, own) for name, own in outputs.items()],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(
        graph, ir_version=6, opset_imports=[helper.make_opsetid("", 11)]
    ).SerializeToString()


def detector_network():
    """It takes a grey patch of ORL's size for a face. The surroundings are blue, or black."""
    node, f32 = helper.make_node, np.float32
    constants = {
        "tints": f32([[1, 0, -1], [0, 1 / 8, 0], [0, 1 / 8, 0]]).reshape(3, 3, 1, 1),  # of BGR
        "offsets": f32([0, 0, -1]),
        "mix": f32([-1, 1, -1]).reshape(1, 3, 1, 1),
        "window": np.full((1, 1, 15, 11), 1 / 165, f32),
    }
    nodes = [
        node("Conv", ["input", "tints", "offsets"], ["tinted"], kernel_shape=[1, 1]),
        node("Relu", ["tinted"], ["parts"]),
        node("Conv", ["parts", "mix"], ["mixed"], kernel_shape=[1, 1]),
        node("Relu", ["mixed"], ["grey"]),
        node("AveragePool", ["grey"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        node("Conv", ["cells", "window"], ["map_8"], kernel_shape=[15, 11], pads=[7, 5, 7, 5]),
        node("AveragePool", ["map_8"], ["map_16"], kernel_shape=[2, 2], strides=[2, 2]),
        node("AveragePool", ["map_16"], ["map_32"], kernel_shape=[2, 2], strides=[2, 2]),
    ]
    points, outputs = (-13.5 - 2j + 35 * yunet.USUAL_POINTS).view(float) / 8, {}
    for stride in (8, 16, 32):
        heads = {
            "cls": (stride == 8, [0]),
            "obj": (stride == 8, [0]),
            "bbox": (0, [0.5, 0.5, np.log(10), np.log(12)]),
            "kps": (0, points),
        }
        for head, (gain, bias) in heads.items():
            name = f"{head}_{stride}"
            constants[f"{name}w"], constants[f"{name}b"] = np.full((len(bias), 1, 1, 1), gain, f32), f32(bias)
            constants[f"{name}s"], outputs[name] = (
                np.array([1, -1, len(bias)]),
                (1, (640 // stride) ** 2, len(bias)),
            )
            nodes += [
                node("Conv", [f"map_{stride}", f"{name}w", f"{name}b"], [f"{name}c"], kernel_shape=[1, 1]),
                node("Transpose", [f"{name}c"], [f"{name}t"], perm=[0, 2, 3, 1]),
                node("Reshape", [f"{name}t", f"{name}s"], [name]),
            ]
    return network(nodes, constants, "input", (1, 3, 640, 640), outputs)


def recogniser_network(weights, bias):
    """A linear map of the crop at 28x28."""
    nodes = [
        helper.make_node("AveragePool", ["data"], ["small"], kernel_shape=[4, 4], strides=[4, 4]),
        helper.make_node("Flatten", ["small"], ["row"]),
        helper.make_node("Gemm", ["row", "w", "b"], ["fc1"], transB=1),
    ]
    constants = {"w": np.float32(weights), "b": np.float32(bias)}
    return network(nodes, constants, "data", (1, 3, 112, 112), {"fc1": (1, len(bias))})


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """The files of a detector, of a recogniser that has learnt the check's people, and of a blind one."""
    folder = tmp_path_factory.mktemp("generated")
    (folder / "d.onnx").write_bytes(detector_network())
    (folder / "r.onnx").write_bytes(blind := recogniser_network(np.zeros((128, 2352)), np.ones(128)))
    detector, scan = yunet.load(folder / "d.onnx", Path()), yunet.YuNet(folder / "d.onnx")
    aligner, rows = cv2.FaceRecognizerSF.create(str(folder / "r.onnx"), ""), []
    for photo in photos_to_check():
        head = frame(photo, "detect", detector).colour
        crop = aligner.alignCrop(head, np.float32([[0, 0, 0, 0, *five_points(head, scan).view(float), 1]]))
        rows.append(crop.reshape(28, 4, 28, 4, 3).mean(axis=(1, 3)).transpose(2, 0, 1).ravel())
    rows, mean = np.array(rows), np.mean(rows, axis=0)
    weights = (np.linalg.pinv(rows - mean, 1e-6) @ np.tile(np.eye(N_PEOPLE, 128), (2, 1))).T
    return detector_network(), recogniser_network(weights, -weights @ mean), blind


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Pin `sface` to some contents and offer them on loopback. Gives what is served and asked for."""
    served, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = served.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    def offer(*contents):
        files = []
        for file, content, suffix in zip(SFACE.files, contents, ("", ".bz2"), strict=True):
            url = file.url + suffix  # one is packed, as dlib's are
            files.append(
                file._replace(url=url, sha256=hashlib.sha256(content).hexdigest(), size=len(content))
            )
            served[url.removeprefix("https://huggingface.co")] = bz2.compress(content) if suffix else content
        monkeypatch.setitem(MODELS, "sface", SFACE._replace(files=tuple(files)))
        return served, asked

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEWFACE_MODELS", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield offer
        server.shutdown()
