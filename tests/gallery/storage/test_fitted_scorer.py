"""A gallery holds its method ready fitted, where that is made of arrays."""

import json
import shutil

import numpy as np
import pytest

from fewface import Gallery, RobustCNRClassifier
from fewface.gallery.storage import fitted_scorer
from fewface.gallery.storage.file import read_gallery

from support import save_model, sh, write_code, write_orl, write_params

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
    monkeypatch.setattr(fitted_scorer, "_source_digest", lambda: "a later version")
    assert read_gallery(here / "g").scorer is None
    gallery = Gallery.open("g")
    (stored,), fitted = json.loads(output), gallery.identify(PROBE)
    assert stored["label"] == fitted["label"] == "b"
    assert (stored["score"], stored["threshold"]) == pytest.approx((fitted["score"], fitted["threshold"]))
    assert not gallery.caveats()


def test_nothing_fitted_outlives_a_change_of_people(here, fewface, monkeypatch):
    theirs = read_gallery(here / "g").scorer.matcher.fine[1].tobytes()
    assert theirs in (here / "g").read_bytes()
    fewface("remove", "b")
    assert theirs not in (here / "g").read_bytes()
    gallery = Gallery.open("g")
    gallery.add("again", here / "photos/b/0.png")
    gallery.save()
    monkeypatch.setattr(RobustCNRClassifier, "fit", pytest.fail)
    assert fewface.labels(PROBE, "later/a/4.png", "--closed-set") == ["again", "a"]


def test_damage_to_what_is_fitted_loses_nobody(here, fewface):
    maps = read_gallery(here / "g").scorer.matcher.fine[1].tobytes()
    (here / "g").write_bytes((here / "g").read_bytes().replace(maps, maps[::-1]))
    assert fewface.labels(PROBE, "--closed-set") == ["b"]


def rewritten(path, change):
    with np.load(path) as stored:
        arrays = dict(stored)
    layout = json.loads(arrays["fitted/layout"].tobytes())
    change(layout, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"fitted/layout": np.frombuffer(json.dumps(layout).encode(), np.uint8)})


def cut_maps(layout, arrays):
    name = layout["scorer"]["fields"]["matcher"]["fields"]["coarse"]["array"]
    arrays[name] = arrays[name][:3]


@pytest.mark.parametrize(
    "change",
    [
        cut_maps,
        lambda layout, _: layout["people"].reverse(),
        lambda layout, _: layout["scorer"]["fields"].pop("people"),
        lambda layout, _: layout["scorer"].update(module="elsewhere"),
        lambda layout, _: layout["scorer"].update(record="in_threads"),
        lambda layout, _: layout["scorer"].update(record="gradient_maps"),
        lambda layout, _: layout.update(scorer=[1]),
    ],
)
def test_what_is_not_sound_is_fitted_again_and_nothing_that_it_names_is_run(
    here, fewface, monkeypatch, change
):
    write_code(here, elsewhere="raise SystemExit")
    monkeypatch.syspath_prepend(here)
    rewritten(here / "g", change)
    assert read_gallery(here / "g").scorer is None
    assert fewface.labels(PROBE, "--closed-set") == ["b"]


@pytest.mark.parametrize("method", ["onnx", "onnx-fusion"])
def test_a_model_and_its_fusion_are_kept_fitted_too(here, fewface, monkeypatch, method):
    save_model(here / "net.onnx", axes=(1,))  # Grey pixels tell people apart.
    monkeypatch.setenv("FEWFACE_ONNX", str(here / "net.onnx"))
    fewface("enroll", "photos", "--gallery", "h", "--method", method, "--crop", "none")
    command = f"python -X importtime -m fewface identify {PROBE} --gallery h --json 2>imports"
    (stored,) = json.loads(sh(here, command, FEWFACE_ONNX=str(here / "net.onnx")))
    assert "sklearn" not in (here / "imports").read_text()
    rewritten(here / "h", lambda layout, _: layout.update(code="an earlier version"))
    (fitted,) = fewface.identify(PROBE, "--gallery", "h")
    for key in ("score", "threshold"):
        assert stored.pop(key) == pytest.approx(fitted.pop(key), rel=1e-5)
    assert [own["label"] for own in stored.pop("runners_up")] == [
        own["label"] for own in fitted.pop("runners_up")
    ]
    assert stored == fitted


def test_a_method_that_the_users_code_makes_follows_an_edit(here, fewface):
    source = "import fewface\ndef make(): return fewface.RobustCNRClassifier(max_shift={})"
    write_code(here, mine=source.format(0.2))
    write_params(here, methods={"mine": {"estimator": "mine.py:make"}})
    fewface("enroll", "photos", "--gallery", "h", "--params", "params.yaml")
    command = f"fewface identify {PROBE} --gallery h --trust-code"
    assert "set again" not in sh(here, command)
    write_code(here, mine=source.format(0))
    assert "set again" in sh(here, command)
