"""Tests of face models, from `fewface models get` to the identification of a photo."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from fewface import Gallery
from fewface.cli import main
from fewface.config.starter import find_or_write_params
from fewface.features.base import INPUTS
from fewface.files.atomic import sha256_of
from fewface.models.catalog import DLIB, SFACE, YUNET
from fewface.models.locations import locate_model_files
from fewface.recognition import self_test
from fewface.recognition.self_test import N_PEOPLE, self_test_photos

from support import dlib_weights, plan_of, results, run_here, save_model, write_params, write_photos


def fewface(command, fails=False):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return " ".join(result.output.split())


def write_people(n=3):
    photos = self_test_photos()
    for person in range(n):
        for folder, photo in (("photos", person), ("later", N_PEOPLE + person)):
            Path(folder).mkdir(exist_ok=True)
            Image.fromarray(photos[photo]).save(f"{folder}/{'abcdef'[person]}.png")


def test_one_command_sets_a_model_up_and_the_others_then_use_it(publish, model_files, monkeypatch):
    _, requested = publish(*model_files)
    write_people()
    assert "sface: not set up" in fewface("models")
    assert "fewface models get sface" in fewface("enroll photos --gallery old --method lbp --crop detect")
    assert not requested

    assert "found 60 of 60 faces, and identified 30 of 30" in fewface("models get sface")
    assert "sface: set up" in fewface("models")
    output = fewface("enroll photos --gallery new")
    assert "The detector is yunet. Method: sface" in output
    assert "models get" not in output
    assert [
        answer["label"] for answer in json.loads(fewface("identify later --gallery new --json --closed-set"))
    ] == [*"abc"]
    assert re.search(r"Same person .* by sface", fewface("verify photos/a.png later/a.png"))
    assert "Different people" in fewface("verify photos/a.png later/b.png")
    assert "aligned by haar" in fewface("enroll later --gallery old")
    assert len(requested) == 2

    monkeypatch.setenv("FEWFACE_MODELS", "another-machine")
    assert "fewface models get sface" in fewface("identify later --gallery new", fails=True)
    fewface("models get sface --from cache/sface")
    assert Gallery.open("new").identify("later/b.png")["label"] == "b"
    assert len(requested) == 2


def test_a_run_takes_the_model_and_its_detector_and_leaves_prepared_crops_alone(
    publish, model_files, tmp_path
):
    publish(*model_files)
    write_people()
    write_photos(tmp_path / "crops")
    methods = {name: {"estimator": "fewface.CosineClassifier", "input": name} for name in ("sface", "pixels")}
    settings = {"inputs": {"sface": {"optional": True}}, "methods": methods}
    write_params(tmp_path, "crops.yaml", datasets={"crops": {"crop": "none"}}, **settings)
    before = plan_of(tmp_path, "crops.yaml").results
    fewface("models get sface")
    assert before < plan_of(tmp_path, "crops.yaml").results

    Path("set").mkdir()
    shutil.move("photos", "set/gallery")
    shutil.move("later", "set/probe")
    path, _ = find_or_write_params("set", tmp_path / "hashes")
    jobs = plan_of(tmp_path, path).jobs.values()
    assert {job.spec.detector for job in jobs if job.step == "crop"} == {"yunet"}
    write_params(tmp_path, datasets=["set"], protocols={"p": {"gallery": "roles"}}, **settings)
    assert "check_labels" in run_here(tmp_path)
    assert {row["method"]: row["accuracy"] for row in results(tmp_path)}["sface"] == "1.0"


def test_yunet_can_be_fetched_alone_and_then_aligns_for_an_onnx_model(
    publish, model_files, real_models, monkeypatch
):
    _, requested = publish(*model_files)
    write_people()
    monkeypatch.setenv("FEWFACE_ONNX", str(real_models / "mobilefacenet.onnx"))
    assert "The detector is haar" in fewface("enroll photos --gallery before")
    assert "fewface models get yunet" in fewface("enroll photos --gallery new --detector yunet", fails=True)
    assert "found 60 of 60 faces." in fewface("models get yunet")
    assert len(requested) == 1
    assert "sface: not set up" in fewface("models")
    assert "The detector is yunet. Method: onnx" in fewface("enroll photos --gallery after")
    assert "The detector is yunet" in fewface("enroll photos --gallery lbp --method lbp --detector yunet")
    for gallery in ("before", "after"):
        assert [answer["label"] for answer in Gallery.open(gallery).identify_many("later")] == [*"abc"]


def test_a_mistyped_path_of_a_model_is_pointed_out(publish, monkeypatch):
    write_people(2)
    monkeypatch.setenv("FEWFACE_ONNX", "typo.onnx")
    assert "FEWFACE_ONNX was not used. There is no ONNX model at" in fewface(
        "verify photos/a.png later/a.png"
    )


def test_a_folder_of_weights_must_pass_the_self_test_too(publish, model_files, monkeypatch):
    Path(SFACE.files[0].name).write_bytes(model_files[0])
    save_model(Path(SFACE.files[1].name))
    monkeypatch.setenv("FEWFACE_SFACE", ".")
    write_people()
    assert "failed its self-test" in fewface("enroll photos --gallery new", fails=True)


@pytest.mark.parametrize("fault", ["useless output", "not a network"])
def test_a_model_that_fails_its_self_test_is_not_used(fault, publish, model_files):
    publish(*model_files)
    fewface("models get sface")
    save_model(Path("means.onnx"))
    publish(model_files[0], Path("means.onnx").read_bytes() if fault == "useless output" else b"text")
    assert "failed its self-test, and will not be used" in fewface("models get sface", fails=True)
    assert "sface: not set up" in fewface("models")
    write_people(2)
    assert "by patches" in fewface("verify photos/a.png later/a.png")


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(("body", "cause"), [(b"<html>", "checksum differs"), (b"", "404 .* --from FOLDER")])
def test_a_wrong_download_is_named_and_not_kept(which, body, cause, publish, tmp_path):
    served, _ = publish(b"detector", b"network")
    served[list(served)[which]] = body
    assert all(part in fewface("models get sface", fails=True) for part in cause.split(" .* "))
    assert len(list(tmp_path.glob("cache/sface/*"))) == which
    assert "sface: not set up" in fewface("models")


def test_what_is_missing_is_named_before_anything_is_fetched(publish, monkeypatch):
    assert "Did you mean 'sface'" in fewface("models get sfcae", fails=True)
    assert "has no face_detection_yunet" in fewface("models get sface --from .", fails=True)
    monkeypatch.setitem(sys.modules, "dlib", None)
    assert "pip install dlib" in fewface("models get dlib --from .", fails=True)


def test_the_pins_are_those_of_the_makers_files(published_dlib_weights, real_models):
    for folder, model in ((published_dlib_weights, DLIB), (real_models, YUNET)):
        for file in model.files:
            path = Path(folder, file.name)
            assert (sha256_of(path), path.stat().st_size) == (file.sha256, file.size)


def test_an_optional_file_may_be_absent(publish, monkeypatch, published_dlib_weights):
    monkeypatch.setattr(self_test, "N_PEOPLE", 2)  # dlib is slow without OpenBLAS.
    assert "works without that file" in fewface(f"models get dlib --from {dlib_weights()}")
    assert len(locate_model_files(DLIB)) == 2
    assert "identified 2 of 2" in fewface(f"models get dlib --from {published_dlib_weights}")
    assert len(locate_model_files(DLIB)) == 3


def test_a_gallery_does_not_depend_on_dlibs_cnn_detector(published_dlib_weights):
    digests = {
        INPUTS.build({"kind": "dlib", "weights": folder}).weights_digest(Path())
        for folder in (published_dlib_weights, dlib_weights())  # The second has another network.
    }
    assert len(digests) == 1
