"""Galleries that earlier releases wrote."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from fewface import Gallery
from fewface.gallery.storage.file import read_gallery

from support import release_source, sh, write_orl, write_params, write_portraits
from support import save_model as save_mean_model

ENROLL = """
from fewface.cli import main
for name, *options in (
    ("crops", "--method", "nn"), ("whole", "--method", "nn"), ("deep", "--params", "params.yaml")
):
    main(["enroll", name, "--gallery", f"{name}.gallery", *options], standalone_mode=False)
"""


def save_model(folder):
    """A random projection of the pixels, with its weights in a file of their own."""
    weights = np.random.default_rng(0).normal(size=(24 * 24, 64)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["image"], ["row"]), helper.make_node("MatMul", ["row", "w"], ["out"])],
        "projection",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 1, 24, 24))],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.data")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    source = release_source("d55e994", folder)
    for name in ("crops", "whole", "deep"):
        write_orl(folder / name, "abc", photos=[0])
    for photo in folder.glob("whole/*/*"):
        page = Image.new("L", (260, 220), 60)
        page.paste(Image.open(photo), (80, 50))
        page.save(photo)
    save_model(folder)
    inputs = {"onnx": {"path": "$MODEL", "size": 24, "channels": "grey", "mean": 128}}
    write_params(
        folder,
        datasets=["orl-sample"],
        inputs=inputs,
        methods={"m": {"estimator": "fewface.CosineClassifier", "input": "onnx"}},
    )
    (folder / "enroll.py").write_text(ENROLL)
    sh(folder, "python enroll.py", PYTHONPATH=source, MODEL=str(folder / "m.onnx"))
    return folder


def rewrite_header(path, **changes):
    with np.load(path) as stored:
        arrays = dict(stored)
    header = json.loads(arrays["header"].tobytes())
    arrays["header"] = np.frombuffer(json.dumps(header | changes).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return header


@pytest.mark.parametrize(("name", "crop"), [("crops", "none"), ("whole", "detect")])
def test_crops_keep_their_alignment_and_get_a_strict_threshold(released, empty, fewface, name, crop):
    before = shutil.copy(released / f"{name}.gallery", empty / "g").read_bytes()
    assert read_gallery(empty / "g").preprocessor.crop == crop
    strangers = write_orl(empty / "strangers", "stuvwxyz", photos=[0], first=11).glob("*/*")
    assert fewface.labels(*sorted(released.glob(f"{name}/*/*")), *strangers) == [*"abc", *[None] * 8]
    assert (empty / "g").read_bytes() == before
    assert rewrite_header(empty / "g", rate=0.25)["version"] == 1
    assert "3 photos.\nIts threshold is set to accept at most 25%" in fewface("enroll")
    assert rewrite_header(empty / "g", version=4)["version"] == 3
    assert "format version 4" in fewface("remove", "a", fails=True)


def test_embeddings_open_and_external_weights_count_from_then_on(released, empty, fewface, monkeypatch):
    shutil.copy(released / "deep.gallery", empty / "g")
    monkeypatch.setenv("MODEL", str(empty / "m.onnx"))
    assert "no ONNX model" in fewface("remove", "c")
    save_model(empty)
    assert fewface.labels(*sorted(released.glob("deep/*/*"))) == ["a", "b", None]
    assert fewface.labels(released / "whole/b/0.png", "--closed-set") == ["b"]
    dark = np.asarray(Image.open(released / "deep/a/0.png")) * (np.arange(92) > 60)
    Image.fromarray(dark.astype(np.uint8)).save("dark.png")
    assert fewface.identify("dark.png", "--closed-set")[0]["face_found"]
    assert "used uncropped" in fewface("enroll", "--crop", "none")
    (empty / "m.data").write_bytes((empty / "m.data").read_bytes()[:-4] + bytes(4))
    assert "files have changed" in fewface("identify", released / "deep/a/0.png", fails=True)


ENROLL_VERSION_2 = """
import json
from fewface import Gallery
answers = {}
for name, photos, options in (
    ("aligned", "portraits", {"method": "robust-cnr", "false_positive_rate": 0.02}),
    ("uncropped", "portraits", {"method": "lbp", "crop": "none"}),
    ("heads", "heads", {"method": "cnr"}),
    ("fused", "heads", {"method": "onnx-fusion"}),
):
    gallery = Gallery()
    gallery.enroll(photos, **options)
    gallery.save(f"{name}.gallery")
    answers[name] = gallery.describe(), gallery.identify(f"{photos}/b/0.png", closed_set=True)
json.dump(answers, open("answers.json", "w"))
"""


@pytest.fixture(scope="module")
def version_2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version-2")
    write_orl(folder / "heads", "abcde", photos=[0, 1])
    write_portraits(folder / "portraits", "abcde", photos=[0, 1])
    save_mean_model(folder / "net.onnx", axes=(1, 3))
    (folder / "enroll.py").write_text(ENROLL_VERSION_2)
    sh(folder, "python enroll.py", PYTHONPATH=release_source("7f312cc", folder), FEWFACE_ONNX="net.onnx")
    return folder


@pytest.mark.parametrize("name", ["aligned", "uncropped", "heads", "fused"])
def test_version_2_opens_whole_and_takes_newcomers_as_it_did(version_2, empty, monkeypatch, name):
    monkeypatch.setenv("FEWFACE_ONNX", str(version_2 / "net.onnx"))
    described, answer = json.loads((version_2 / "answers.json").read_text())[name]
    gallery = Gallery.open(path := shutil.copy(version_2 / f"{name}.gallery", empty / "g"))
    assert gallery.describe() == described | {"threshold": None, "threshold_from": None}
    assert gallery.identify(version_2 / answer["image"])["label"] == answer["label"] == "b"

    samples = np.load(path)["samples"]
    write = write_orl if answer["image"].startswith("heads") else write_portraits
    gallery.enroll(write(empty / "more", ["new"], photos=[0], first=6))
    gallery.save()
    assert (np.load(path)["samples"][: len(samples)] == samples).all()
    assert Gallery.open(path).people == described["people"] | {"new": 1}
    assert Gallery.open(path).describe()["crop"] == described["crop"]
