"""Galleries whose method is a fusion, and which therefore keep several samples of each photo."""

import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from fewface import Gallery
from fewface.gallery.storage.file import read_gallery
from fewface.recognition.cohort import portraits

from support import dlib_weights, sh, write_code, write_orl, write_params

NAMES = [f"p{n}" for n in range(12)]


def test_a_fusion_sees_past_an_occluder_and_either_member_can_take_over(empty, fewface, monkeypatch):
    monkeypatch.setenv("FEWFACE_DLIB", dlib_weights())
    photos = np.pad(portraits()[:2, :15], [(0, 0), (0, 0), (30, 30), (30, 30), (0, 0)], constant_values=70)
    gallery = Gallery()
    people = dict(zip(NAMES, photos[0], strict=False))
    assert "Method: dlib, the first of" in "\n".join(Gallery().enroll(people, crop="detect"))
    gallery.enroll(people, crop="detect", method="dlib-fusion")
    gallery.save("g")
    gallery = Gallery.open("g")
    assert [gallery.identify(photo)["label"] for photo in photos[1, 9:]] == [*NAMES[9:], None, None, None]

    # Each member can take over, and then only its own samples are left.
    shutil.copy("g", "h")
    fewface("enroll", "--method", "dlib")
    assert read_gallery(empty / "g").samples.shape == (12, 128)
    assert "keeps only what dlib needs" in fewface("enroll", "--method", "dlib-fusion", fails=True)
    contents = read_gallery(empty / "h")
    fitted, covered = contents.fit(), contents.samples.copy()
    covered["part0"], covered["part1"][:, 70:] = contents.samples["part0"].mean(axis=0), 0
    assert fitted.score(covered).person.tolist() == contents.labels.tolist()


@pytest.fixture
def fused(empty, fewface):
    write_orl(empty / "photos", NAMES[:5], photos=range(1))
    write_code(empty, mine="def rows(faces): return faces.reshape(len(faces), -1) - 128.0")
    methods = {
        "both": {"joins": ["mine", "cnr"]},
        "mine": {"estimator": "fewface.CosineClassifier", "input": "own"},
        "cnr": {"estimator": "fewface.CNRClassifier", "input": "patches"},
    }
    write_params(
        empty, inputs={"own": {"kind": "features", "function": "mine.py:rows", "size": 12}}, methods=methods
    )
    fewface("enroll", "photos", "--params", "params.yaml", "--method", "both")
    return empty


def test_any_methods_can_be_joined_added_to_and_moved(fused, fewface, tmp_path_factory):
    assert "--trust-code" in fewface("identify", "photos", fails=True)
    write_orl(fused / "more", ["new"], photos=range(1), first=9)
    fewface("enroll", "more", "--trust-code")
    fewface("remove", "p0", "--trust-code")
    moved = tmp_path_factory.mktemp("moved")
    for name in ("g", "mine.py"):
        shutil.move(name, moved)
    del sys.modules["mine"]  # as in a new process
    gallery = Gallery.open(moved / "g", trust_code=True)
    assert list(gallery.people) == ["new", *NAMES[1:5]]
    assert gallery.identify(np.array(Image.open("more/new/0.png")))["label"] == "new"
    assert gallery.identify("photos/p0/0.png")["label"] is None

    write_code(moved, mine="def rows(faces): return faces.reshape(len(faces), -1)[:, ::-1] - 100.0")
    output = sh(moved, f"fewface identify {fused}/photos --gallery g --trust-code", fails=True)
    assert "has changed since this gallery was made" in output
