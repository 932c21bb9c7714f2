"""Tests of face models, from `fewface models get` to the identification of a photo."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from fewface import Gallery
from fewface.cli import main
from fewface.config.starter import find_or_write_params
from fewface.detectors.catalog import load_detector
from fewface.detectors.face_search import detect_faces
from fewface.files.atomic import sha256_of
from fewface.gallery.self_test import N_PEOPLE, self_test_photos
from fewface.models.catalog import DLIB, SFACE

from support import dlib_weights, plan_of, results, run_here, write_params, write_photos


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
    _, requested = publish(*model_files[:2])
    write_people()
    assert "sface: not set up" in fewface("models")
    assert "fewface models get sface" in fewface("enroll photos --gallery old --method lbp --crop detect")
    assert not requested

    assert "found 60 of 60 faces, and identified 30 of 30" in fewface("models get sface")
    assert "sface: set up" in fewface("models")
    output = fewface("enroll photos --gallery new")
    assert "The detector is yunet. Method: sface" in output
    assert "models get" not in output
    assert [answer["label"] for answer in json.loads(fewface("identify later --gallery new --json"))] == [
        *"abc"
    ]
    assert "Same person (score 1 by sface" in fewface("verify photos/a.png later/a.png")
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
    publish(*model_files[:2])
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


def test_yunet_gives_each_face_in_the_photos_own_pixels(model_files, tmp_path):
    for file, content in zip(SFACE.files, model_files, strict=False):
        (tmp_path / file.name).write_bytes(content)
    detector, photo = load_detector("yunet", tmp_path, "."), self_test_photos()[0]
    wide = np.hstack([photo, np.broadcast_to(photo[:1, :1], photo.shape), photo])
    # The enlarged scene is scanned at half its size, where the face is twice its original size.
    for zoom in (1, 2048 / wide.shape[1]):
        scene = np.array(Image.fromarray(wide).resize([round(zoom * side) for side in wide.shape[1::-1]]))
        faces = detect_faces(scene, detector, down_to=0)
        for centre in (86 + 96j, 430 + 96j):
            assert min(abs(face.centre / zoom - centre) for face in faces) < 25
    left, right = detect_faces(photo, detector)[0].eyes
    assert right - left == pytest.approx(35, abs=0.1)
    assert detect_faces(photo[:3, :9], detector) == []


@pytest.mark.parametrize("fault", ["constant output", "not a network"])
def test_a_model_that_fails_its_self_test_is_not_used(fault, publish, model_files):
    publish(*model_files[:2])
    fewface("models get sface")
    publish(model_files[0], model_files[2] if fault == "constant output" else b"text")
    assert "failed its self-test, and will not be used" in fewface("models get sface", fails=True)
    assert "sface: not set up" in fewface("models")
    write_people(2)
    assert "by patches" in fewface("verify photos/a.png later/a.png")


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(("body", "cause"), [(b"<html>", "checksum differs"), (b"", "404 .* --from FOLDER")])
def test_a_wrong_download_is_named_and_not_kept(which, body, cause, publish, model_files, tmp_path):
    served, _ = publish(*model_files[:2])
    served[list(served)[which]] = body
    assert all(part in fewface("models get sface", fails=True) for part in cause.split(" .* "))
    assert len(list(tmp_path.glob("cache/sface/*"))) == which
    assert "sface: not set up" in fewface("models")


def test_what_is_missing_is_named_before_anything_is_fetched(publish, monkeypatch):
    assert "Did you mean 'sface'" in fewface("models get sfcae", fails=True)
    assert "has no face_detection_yunet" in fewface("models get sface --from .", fails=True)
    monkeypatch.setitem(sys.modules, "dlib", None)
    assert "pip install dlib" in fewface("models get dlib --from .", fails=True)


def test_dlibs_pins_are_those_of_its_files():
    for file in DLIB.files:
        path = Path(dlib_weights(), file.name)
        assert (sha256_of(path), path.stat().st_size) == (file.sha256, file.size)
