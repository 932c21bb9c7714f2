"""Tests of YuNet in ONNX Runtime, with OpenCV's implementation as the reference."""

from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from fewface.errors import InputError
from fewface.models.catalog import SFACE, YUNET
from fewface.models.onnx_runtime import open_catalogued_network
from fewface.models.yunet import YuNet
from fewface.recognition.self_test import self_test_photos

from support import save_model


@pytest.mark.parametrize("zoom", [0.4, 1, 2.3])
def test_the_detections_are_opencvs(zoom, real_models):
    weights = real_models / YUNET.files[0].name
    rgb = cv2.resize(np.hstack(self_test_photos()[:3]), None, fx=zoom, fy=zoom)
    reference = cv2.FaceDetectorYN.create(str(weights), "", rgb.shape[1::-1], 0.6)
    expected = reference.detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1]
    for _ in ("edited", "from the cache"):
        rows = [[*face.box, *face.points.view(float), face.score] for face in YuNet(weights).detect(rgb, 0.6)]
        assert len(rows) == 3
        errors = abs(rows - expected)
        assert errors[:, [0, 1, 2, 3, 14]].max() < 0.01
        assert errors[:, 4:14].max() < 0.06 * expected[:, 2].min()  # Our landmarks are averaged over cells.


def test_weights_that_are_listed_as_inputs_become_constants(tmp_path):
    save_model(tmp_path / "m.onnx")
    network = onnx.load(tmp_path / "m.onnx")
    network.graph.input.append(onnx.helper.make_tensor_value_info("gains", onnx.TensorProto.FLOAT, (1, 1, 1)))
    onnx.save(network, tmp_path / "m.onnx")
    session = open_catalogued_network(SFACE, tmp_path / "m.onnx")
    assert ([value.name for value in session.get_inputs()], session.get_overridable_initializers()) == (
        ["image"],
        [],
    )


def test_a_damaged_file_is_named(tmp_path):
    Path(tmp_path, "yunet.onnx").write_text("<html>")
    with pytest.raises(InputError, match=r"damaged\. Run `fewface models get yunet`"):
        YuNet(tmp_path / "yunet.onnx")
