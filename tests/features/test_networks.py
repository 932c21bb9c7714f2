"""Tests of the inputs that run a face model: any ONNX model, and dlib."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from fewface.datasets.catalog import list_dataset
from fewface.errors import InputError
from fewface.features.base import INPUTS
from fewface.features.input_format import InputFormat
from fewface.imaging.frames import COLOUR_CROP
from fewface.recognition.preprocessing.dataset import load_faces

from support import dlib_weights, save_model

FACES = np.broadcast_to(
    np.array([[30, 60, 90], [200, 10, 0]], np.uint8)[:, None, None], (2, *COLOUR_CROP.shape, 3)
)


def onnx_input(**settings):
    return INPUTS.build({"kind": "onnx"} | settings)


def dlib_input(**settings):
    return INPUTS.build({"kind": "dlib"} | settings)


@pytest.mark.parametrize(
    ("settings", "model", "expected"),
    [
        ({}, {}, [30, 60, 90]),
        ({"channels": "bgr", "mean": [10, 20, 30], "scale": [1, 2, 3]}, {}, [80, 80, 0]),
        (
            {"layout": "nhwc", "size": [112, 96], "mean": 60},
            {"shape": ("n", 112, 96, 3), "axes": (1, 2)},
            [-1, 0, 1],
        ),
        ({"channels": "grey", "size": 64, "mean": 60}, {"shape": (1, 1, 64, 64)}, [-1]),
        # The size, the layout, grey input and a fixed batch are all in the model's signature.
        ({}, {"shape": (1, 3, 112, 96)}, [30, 60, 90]),
        ({}, {"shape": (8, 128, 128, 3), "axes": (1, 2)}, [30, 60, 90]),
        ({}, {"shape": ("n", 1, 64, 64)}, [1]),
        ({}, {"shape": ("n", 3, "height", "width")}, [30, 60, 90]),
    ],
)
def test_an_onnx_model_gets_the_preprocessing_asked_for(settings, model, expected, tmp_path):
    save_model(tmp_path / "m.onnx", **model)
    rows = onnx_input(path="m.onnx", **settings).extractor(tmp_path)(FACES)
    assert (rows.dtype, len(rows)) == (np.float32, 2)
    assert rows[0] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-5)


def test_the_eyes_land_on_the_arcface_template():
    y, x = np.mgrid[: COLOUR_CROP.shape[0], : COLOUR_CROP.shape[1]]
    ramps = np.dstack([x, y, x]).astype(np.uint8)
    model_input = InputFormat().tensor(ramps)
    assert complex(*model_input[:2, 52, 38]) == pytest.approx(COLOUR_CROP.left, abs=1.5)
    assert complex(*model_input[:2, 52, 73]) == pytest.approx(COLOUR_CROP.right, abs=1.5)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"path": "m.onnx", "size": 96}, "Check `size`"),
        ({"path": "m.onnx", "output": "mean"}, "Did you mean 'means'"),
        ({"path": "rows.onnx"}, "takes one batch of images"),
        ({"path": "gone.onnx"}, "no ONNX model at"),
        ({"path": "page.onnx"}, "not a usable ONNX model"),
    ],
)
def test_a_wrong_onnx_setting_is_named(settings, cause, tmp_path):
    save_model(tmp_path / "m.onnx")
    save_model(tmp_path / "rows.onnx", shape=(1, 3, 9), axes=(2,))
    (tmp_path / "page.onnx").write_text("<html>")
    with pytest.raises(InputError, match=cause):
        onnx_input(**settings).extractor(tmp_path)(FACES)


@pytest.mark.parametrize(
    "settings", [{}, {"repository": "a/b"}, {"repository": "a/b", "file": "c", "path": "d"}]
)
def test_a_model_has_one_source(settings):
    with pytest.raises(ValidationError, match="give either"):
        onnx_input(**settings)


def test_the_hub_is_asked_only_for_what_is_not_cached(tmp_path, monkeypatch):
    def download(*arguments, **options):
        raise OSError("404 Not Found")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    settings = onnx_input(repository="some/model", file="m.onnx")
    with pytest.raises(InputError, match=r"404 Not Found.*`path`"):
        settings.model_files(tmp_path)
    cached = tmp_path / "models--some--model/snapshots/abc/m.onnx"
    save_model(cached)
    (cached.parents[2] / "refs").mkdir()
    (cached.parents[2] / "refs/main").write_text("abc")
    assert settings.model_files(tmp_path) == [cached]


def test_external_weights_are_part_of_the_model(tmp_path):
    save_model(tmp_path / "m.onnx", gains=[1, 1, 1])
    model = onnx_input(path="m.onnx")
    before = model.weights_digest(tmp_path)
    (tmp_path / "gains.bin").write_bytes(np.float32([0, 0, 1]).tobytes())
    assert model.weights_digest(tmp_path) != before
    assert model.extractor(tmp_path)(FACES)[0].tolist() == [0, 0, 1]
    (tmp_path / "gains.bin").unlink()
    with pytest.raises(InputError, match=r"gains.bin, which is missing"):
        model.model_files(tmp_path)


def test_external_weights_are_downloaded_from_the_models_own_commit(tmp_path, monkeypatch):
    snapshot = tmp_path / "models--some--model/snapshots/abc"
    save_model(snapshot / "onnx/m.onnx", gains=[1, 1, 1])
    downloads = []

    def download(repository, file, revision):
        downloads.append((file, revision))
        return str(snapshot / file)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    onnx_input(repository="some/model", file="onnx/m.onnx").model_files(tmp_path)
    assert downloads == [("onnx/m.onnx", None), ("onnx/gains.bin", "abc")]


def test_dlib_says_how_to_set_up_its_weights(monkeypatch, tmp_path):
    monkeypatch.delenv("FEWFACE_DLIB", raising=False)
    with pytest.raises(InputError, match="fewface models get dlib"):
        dlib_input().model_files(tmp_path)
    with pytest.raises(InputError, match=r"not in .*shape_predictor_5"):
        dlib_input(weights=".").model_files(tmp_path)


@pytest.mark.parametrize("name", ["orl-sample", "lfw"])
def test_dlib_identifies_people_from_one_photo(name, request, monkeypatch, tmp_path):
    if name == "lfw":
        request.getfixturevalue("real_data")
    monkeypatch.setenv("FEWFACE_DLIB", dlib_weights())
    listing = list_dataset(name, tmp_path, tmp_path, download=False)
    people = list(dict.fromkeys(record.person for record in listing.records))[:5]
    pairs = [record for person in people for record in [r for r in listing.records if r.person == person][:2]]
    faces = load_faces(replace(listing, records=tuple(pairs)), "none", tmp_path, "head")
    rows = dlib_input().extractor(tmp_path)(faces.images)
    assert np.linalg.norm(rows, axis=1) == pytest.approx(np.ones(10))
    assert (rows[1::2] @ rows[::2].T).argmax(axis=1).tolist() == list(range(5))
