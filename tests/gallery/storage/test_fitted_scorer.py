"""A gallery stores its method's fitted scorer, and uses it for as long as it gives the check score."""

import json
import shutil

import numpy as np
import pytest

from fewface import Gallery, RobustCNRClassifier
from fewface.classifiers.robust import features
from fewface.gallery.storage.file import read_gallery

from support import save_model, sh, write_code, write_orl, write_params

PROBE = "later/b/4.png"


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, fewface):
    folder = tmp_path_factory.mktemp("enrolled")
    write_orl(folder / "photos", "abcdefghijkl", photos=[0])
    write_orl(folder / "later", "abc", photos=[4])
    fewface(
        "enroll", folder / "photos", "--gallery", folder / "g", "--method", "robust-cnr", "--crop", "none"
    )
    return folder


@pytest.fixture
def here(enrolled, empty):
    return shutil.copytree(enrolled, empty, dirs_exist_ok=True)


def rewrite_scorer(path, change):
    """Apply `change` to the layout and the arrays of a gallery file."""
    with np.load(path) as stored:
        arrays = dict(stored)
    layout = json.loads(arrays["fitted/layout"].tobytes())
    change(layout, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"fitted/layout": np.frombuffer(json.dumps(layout).encode(), np.uint8)})


def remove_scorer(layout, _):
    layout["scorer"] = None


def fields_of(layout, name):
    """Return the stored fields of one of the scorer's records."""
    return layout["scorer"]["fields"][name]["fields"]


def test_identify_fits_nothing_and_answers_as_a_new_fit_does(here):
    output = sh(here, f"python -X importtime -m fewface identify {PROBE} --gallery g --json 2>imports")
    assert "sklearn" not in (here / "imports").read_text()
    rewrite_scorer(here / "g", remove_scorer)
    assert read_gallery(here / "g").scorer is None
    gallery = Gallery.open("g")
    (stored,), fitted = json.loads(output), gallery.identify(PROBE)
    assert stored["label"] == fitted["label"] == "b"
    assert (stored["score"], stored["threshold"]) == pytest.approx((fitted["score"], fitted["threshold"]))
    assert not gallery.caveats()


def test_the_scorer_is_replaced_when_people_are_removed_or_added(here, fewface, monkeypatch):
    maps_of_b = read_gallery(here / "g").scorer.matcher.fine[1].tobytes()
    assert maps_of_b in (here / "g").read_bytes()
    fewface("remove", "b")
    assert maps_of_b not in (here / "g").read_bytes()
    gallery = Gallery.open("g")
    gallery.add("again", here / "photos/b/0.png")
    gallery.save()
    monkeypatch.setattr(RobustCNRClassifier, "fit", pytest.fail)
    assert fewface.labels(PROBE, "later/a/4.png", "--closed-set") == ["again", "a"]


def test_a_gallery_with_a_corrupt_scorer_still_identifies(here, fewface):
    maps = read_gallery(here / "g").scorer.matcher.fine[1].tobytes()
    (here / "g").write_bytes((here / "g").read_bytes().replace(maps, maps[::-1]))
    assert fewface.labels(PROBE, "--closed-set") == ["b"]


def truncate_maps(layout, arrays):
    name = fields_of(layout, "matcher")["coarse"]["array"]
    arrays[name] = arrays[name][:3]


@pytest.mark.parametrize(
    "change",
    [
        truncate_maps,
        lambda layout, _: layout["people"].reverse(),
        lambda layout, _: layout["scorer"]["fields"].pop("people"),
        lambda layout, _: layout["scorer"]["fields"].update(former_field=1),
        lambda layout, _: fields_of(layout, "settings").pop("ridge"),
        lambda layout, _: fields_of(layout, "settings").update(former_field=1),
        lambda layout, _: layout["scorer"]["fields"]["settings"].update(module="elsewhere"),
        lambda layout, _: layout["scorer"].update(record="FormerName"),
        lambda layout, _: layout["scorer"].update(module="elsewhere"),
        lambda layout, _: layout["scorer"].update(record="run_in_threads"),
        lambda layout, _: layout["scorer"].update(record="gradient_maps"),
        lambda layout, _: layout.update(scorer=[1]),
    ],
)
def test_an_invalid_scorer_is_dropped_and_nothing_that_it_names_is_run(here, fewface, monkeypatch, change):
    write_code(here, elsewhere="raise SystemExit")
    monkeypatch.syspath_prepend(here)
    rewrite_scorer(here / "g", change)
    assert read_gallery(here / "g").scorer is None
    assert fewface.labels(PROBE, "--closed-set") == ["b"]


@pytest.mark.parametrize(
    "settings", [{"ridge": 5.0}, {"height": 7}, {"ridge": None}], ids=["other score", "bad shape", "bad type"]
)
def test_a_scorer_that_fails_or_misses_the_check_score_is_fitted_again_under_the_same_threshold(
    here, settings
):
    expected = Gallery.open("g").identify(PROBE)
    rewrite_scorer(here / "g", lambda layout, _: fields_of(layout, "settings").update(settings))
    contents = read_gallery(here / "g")
    assert contents.scorer is not None
    assert contents.fit().calibration is contents.calibration
    assert Gallery.open("g").identify(PROBE) == expected


def test_after_a_change_in_the_methods_code_it_is_fitted_and_calibrated_again(here, monkeypatch):
    old_maps = read_gallery(here / "g").scorer.matcher.fine
    monkeypatch.setattr(features, "_CONTRAST_SIGMA", 4.0)
    gallery = Gallery.open("g")
    assert gallery.identify(PROBE, closed_set=True)["label"] == "b"
    assert "set again" in " ".join(gallery.caveats())
    gallery.save()
    assert not np.array_equal(read_gallery(here / "g").scorer.matcher.fine, old_maps)
    monkeypatch.setattr(RobustCNRClassifier, "fit", pytest.fail)
    assert not Gallery.open("g").caveats()


@pytest.fixture
def toy_model(here, monkeypatch):
    """Set up an ONNX model that gives grey pixels, which tell people apart, and let it pass its test."""
    save_model(here / "net.onnx", axes=(1,))
    monkeypatch.setenv("FEWFACE_ONNX", str(here / "net.onnx"))
    monkeypatch.setattr("fewface.recognition.self_test._Performance.passed", True)


def test_a_change_in_a_fusions_second_member_is_noticed(here, toy_model, fewface, monkeypatch):
    write_orl(here / "more", "abcdef", photos=[0])
    fewface("enroll", "more", "--gallery", "h", "--method", "onnx-fusion", "--crop", "none")
    assert read_gallery(here / "h").fit().calibration is not None
    monkeypatch.setattr(features, "_CONTRAST_SIGMA", 4.0)
    assert read_gallery(here / "h").fit().calibration is None


@pytest.mark.parametrize("method", ["onnx", "onnx-fusion"])
def test_a_model_and_its_fusion_store_their_scorers_too(here, toy_model, fewface, monkeypatch, method):
    fewface("enroll", "photos", "--gallery", "h", "--method", method, "--crop", "none")
    command = f"python -X importtime -m fewface identify {PROBE} --gallery h --json 2>imports"
    (stored,) = json.loads(sh(here, command, FEWFACE_ONNX=str(here / "net.onnx")))
    assert not {"sklearn", "onnx"} & set((here / "imports").read_text().split())
    rewrite_scorer(here / "h", remove_scorer)
    assert read_gallery(here / "h").scorer is None
    (fitted,) = fewface.identify(PROBE, "--gallery", "h")
    for key in ("score", "threshold"):
        assert stored.pop(key) == pytest.approx(fitted.pop(key), rel=1e-5)
    stored_labels = [match["label"] for match in stored.pop("runners_up")]
    assert stored_labels == [match["label"] for match in fitted.pop("runners_up")]
    assert stored == fitted


def test_a_method_that_the_users_code_makes_follows_an_edit(here, fewface):
    source = "import fewface\ndef make(): return fewface.RobustCNRClassifier(max_shift={})"
    write_code(here, custom=source.format(0.2))
    write_params(here, methods={"custom": {"estimator": "custom.py:make"}})
    fewface("enroll", "photos", "--gallery", "h", "--params", "params.yaml")
    command = f"fewface identify {PROBE} --gallery h --trust-code"
    assert "set again" not in sh(here, command)
    write_code(here, custom=source.format(0))
    assert "set again" in sh(here, command)
