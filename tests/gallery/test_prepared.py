"""A gallery of robust CNR holds its method ready fitted."""

import json
import shutil

import numpy as np
import pytest

from fewface import Gallery, RobustCNRClassifier
from fewface.gallery import prepared, storage

from support import sh, write_orl

PROBE = "later/b/4.png"


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, fewface):
    folder = tmp_path_factory.mktemp("prepared")
    write_orl(folder / "photos", "abcdefghijkl", photos=[0])
    write_orl(folder / "later", "abc", photos=[4])
    fewface(
        "enroll", folder / "photos", "--gallery", folder / "g", "--method", "robust-cnr", "--crop", "none"
    )
    return folder


@pytest.fixture
def here(enrolled, empty):
    return shutil.copytree(enrolled, empty, dirs_exist_ok=True)


def test_identify_fits_nothing_and_answers_as_a_new_fit_does(here, monkeypatch):
    output = sh(here, f"python -X importtime -m fewface identify {PROBE} --gallery g --json 2>imports")
    assert "sklearn" not in (here / "imports").read_text()
    monkeypatch.setattr(prepared, "_code", lambda: "a later version")
    assert storage.read(here / "g").calibration.scorer is None
    gallery = Gallery.open("g")
    (stored,), fitted = json.loads(output), gallery.identify(PROBE)
    assert stored["label"] == fitted["label"] == "b"
    assert (stored["score"], stored["threshold"]) == pytest.approx((fitted["score"], fitted["threshold"]))
    assert not gallery.caveats()


def test_nothing_fitted_outlives_a_change_of_people(here, fewface, monkeypatch):
    theirs = storage.read(here / "g").calibration.scorer.matcher.fine[1].tobytes()
    assert theirs in (here / "g").read_bytes()
    fewface("remove", "b")
    assert theirs not in (here / "g").read_bytes()
    gallery = Gallery.open("g")
    gallery.add("again", here / "photos/b/0.png")
    gallery.save()
    monkeypatch.setattr(RobustCNRClassifier, "fit", pytest.fail)
    assert fewface.labels(PROBE, "later/a/4.png", "--closed-set") == ["again", "a"]


def test_misshapen_maps_are_fitted_again(here, fewface):
    with np.load("g") as stored:
        arrays = dict(stored)
    with (here / "g").open("wb") as file:
        np.savez(file, **arrays | {"fitted/coarse": arrays["fitted/coarse"][:3]})
    assert fewface.labels(PROBE, "--closed-set") == ["b"]
