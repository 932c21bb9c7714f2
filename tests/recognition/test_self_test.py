"""Tests of the self-test of a user's ONNX model, on exports of one real network."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from fewface import Gallery
from fewface.errors import InputError
from fewface.features.base import INPUTS
from fewface.features.onnx import OnnxInput
from fewface.recognition import self_test

from support import plan_of, save_model, write_params, write_photos

IMAGENET_MEAN = (123.675, 116.28, 103.53)


@pytest.fixture
def export(real_models, tmp_path):
    """Return a function that puts one more operator before the network, and gives that as an input."""

    def save(operator, *constants, input_type=TensorProto.FLOAT, shape=(1, 3, 112, 112), **attributes):
        network = onnx.load(real_models / "mobilefacenet-raw-pixels.onnx")
        names = [f"constant{number}" for number in range(len(constants))]
        network.graph.initializer.extend(map(numpy_helper.from_array, constants, names))
        network.graph.node.insert(0, helper.make_node(operator, ["given", *names], ["input"], **attributes))
        network.graph.input[0].CopyFrom(helper.make_tensor_value_info("given", input_type, shape))
        onnx.save(network, tmp_path / "net.onnx")
        return onnx_input(tmp_path / "net.onnx")

    return save


def onnx_input(path, **settings):
    return INPUTS.build({"kind": "onnx", "path": str(path)} | settings)


def found(spec):
    tested = self_test.tested_input(spec, Path())
    return tested.channels, tested.mean, round(1 / tested.scale[0])


def test_the_scaling_is_found_once_and_stored_in_the_gallery(real_models, monkeypatch, tmp_path):
    path = real_models / "mobilefacenet.onnx"
    assert found(onnx_input(path)) == ("rgb", IMAGENET_MEAN, 58)
    monkeypatch.setattr(OnnxInput, "variants", None)
    monkeypatch.setenv("FEWFACE_ONNX", str(path))
    gallery, photos = Gallery(), self_test.self_test_photos()
    gallery.enroll({str(person): photos[person] for person in range(10)}, method="onnx")
    gallery.save(tmp_path / "g")
    monkeypatch.setenv("FEWFACE_MODELS", str(tmp_path / "another-machine"))
    gallery = Gallery.open(tmp_path / "g")
    assert gallery.describe()["input"]["mean"] == list(IMAGENET_MEAN)
    probes = photos[self_test.N_PEOPLE :][:10]
    assert [answer["label"] for answer in gallery.identify_many(probes)] == list("0123456789")


def test_pixels_from_0_to_1_are_found(export):
    assert found(export("Mul", np.float32(255))) == ("rgb", (0, 0, 0), 255)


def test_the_channel_order_is_found(export):
    assert found(export("Gather", np.array([2, 1, 0]), axis=1)) == ("bgr", (0, 0, 0), 1)


@pytest.mark.parametrize("input_type", [TensorProto.FLOAT16, TensorProto.UINT8])
def test_the_type_comes_from_the_signature(input_type, export):
    assert found(export("Cast", input_type=input_type, to=TensorProto.FLOAT)) == ("rgb", (0, 0, 0), 1)


def test_a_wrong_scaling_of_the_users_is_refused(real_models):
    with pytest.raises(InputError, match=r"failed its self-test.*leave them out"):
        found(onnx_input(real_models / "mobilefacenet.onnx", mean=0, scale=1))


def test_a_network_that_identifies_nobody_is_refused_unless_the_user_insists(tmp_path):
    save_model(tmp_path / "m.onnx")
    write_photos(tmp_path / "photos")
    methods = {"net": {"estimator": "fewface.CosineClassifier", "input": "onnx"}}
    write_params(tmp_path, inputs={"onnx": {"path": "m.onnx", "optional": True}}, methods=methods)
    with pytest.raises(InputError, match=r"inputs.onnx.*m.onnx failed its self-test.*`self_test: false`"):
        plan_of(tmp_path)
    write_params(tmp_path, inputs={"onnx": {"path": "m.onnx", "self_test": False}}, methods=methods)
    assert plan_of(tmp_path).results
