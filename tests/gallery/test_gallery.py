import json
import shutil
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from fewface.cli import main
from fewface.gallery import gallery

from support import sh, write_orl, write_params

NAMES = ["Zoë, 李", "007", "<b>$(x)", "dee", "eve", "fay"]


def fewface(*arguments, fails=False):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.stderr if fails else result.stdout


def identify(*arguments):
    return json.loads(fewface("identify", *arguments, "--gallery", "g", "--json"))


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("enrolled")
    write_orl(folder / "photos", NAMES)
    write_orl(folder / "later", NAMES, photos=[4, 5])
    write_orl(folder / "strangers", "abcdefghij", photos=[0, 1], first=11)
    assert "6 people in 24 photos" in fewface(
        "enroll", folder / "photos", "--gallery", folder / "g", "--method", "robust-cnr"
    )
    return folder


@pytest.fixture
def here(enrolled, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(enrolled, tmp_path / "copy"))
    return tmp_path / "copy"


def test_known_people_are_named_exactly_and_strangers_are_not(here):
    probes, strangers = sorted(here.glob("later/*/*")), sorted(here.glob("strangers/*/*"))
    answers = identify(*probes)
    assert [answer["image"] for answer in answers] == list(map(str, probes))
    assert (
        sum(answer["label"] == probe.parent.name for answer, probe in zip(answers, probes, strict=True)) >= 10
    )
    assert all(answer["score"] >= answer["runners_up"][0]["score"] for answer in answers)
    assert sum(answer["label"] is None for answer in identify(*strangers)) >= 15
    assert all(answer["label"] in NAMES for answer in identify(*strangers, "--closed-set"))


def test_no_face_is_unknown_and_bad_files_are_all_named(here):
    Image.new("RGB", (900, 300), "green").save("wall.png")
    assert "unknown (no face found)" in fewface("identify", "wall.png", "--gallery", "g", "--closed-set")
    (here / "cut.png").write_bytes((here / "later/dee/4.png").read_bytes()[:900])
    message = fewface("identify", "cut.png", "absent.png", "--gallery", "g", fails=True)
    assert "cut.png" in message
    assert "absent.png" in message


def test_adding_and_removing_a_person_leaves_no_trace(here):
    before = gallery.load(here / "g")
    write_orl(here / "new", ["Gus"], first=20)
    assert "7 people in 28 photos" in fewface("enroll", "new", "--gallery", "g")
    assert "7 people in 28 photos" in fewface("enroll", "new", "--gallery", "g")
    assert identify("new/Gus/0.png")[0]["label"] == "Gus"
    shutil.copy("g", ".g.0123abcd.tmp")  # as a killed enroll leaves it
    assert "Did you mean 'Gus'" in fewface("remove", "gus", "--gallery", "g", fails=True)
    fewface("remove", "Gus", "--gallery", "g")
    after = gallery.load(here / "g")
    assert after.labels == before.labels
    assert (after.samples == before.samples).all()
    assert (after.stranger_scores == before.stranger_scores).all()
    with zipfile.ZipFile("g") as archive:
        assert sorted(archive.namelist()) == ["header.npy", "samples.npy", "stranger_scores.npy"]
    assert not list(here.glob(".g.*.tmp"))
    fewface("remove", *NAMES[1:], "--gallery", "g")
    assert "needs two people" in fewface("identify", "new/Gus/0.png", "--gallery", "g", fails=True)
    fewface("remove", NAMES[0], "--gallery", "g")
    assert not (here / "g").exists()


def test_a_picture_is_not_enrolled_under_a_second_name(here):
    shutil.copytree("photos/dee", "again/other")
    assert "enrolled already, as dee" in fewface("enroll", "again", "--gallery", "g", fails=True)


def test_an_enroll_that_is_killed_while_writing_leaves_the_old_gallery(here):
    before = (here / "g").read_bytes()
    (here / "die.py").write_text(
        "import os\nos.fsync = lambda _: os.kill(os.getpid(), 9)\nfrom fewface.cli import main\nmain()"
    )
    sh(here, "git init -q; python die.py enroll later --gallery g", fails=True)
    assert len(list(here.glob(".g.*.tmp"))) == 1
    assert (here / "g").read_bytes() == before
    assert (here / "g").stat().st_mode & 0o077 == 0
    assert sh(here, "git status --porcelain -- g '.g.*.tmp'") == ""


def test_a_rate_that_the_photos_cannot_support_is_refused(here):
    assert "needs 999" in fewface(
        "enroll", "photos", "--gallery", "g", "--false-positive-rate", 0.001, fails=True
    )


@pytest.mark.parametrize("content", [b"", b"notes", None])
def test_another_file_is_never_overwritten(here, content):
    content = (here / "g").read_bytes()[:5000] if content is None else content
    (here / "g").write_bytes(content)
    assert "not a fewface gallery" in fewface("enroll", "photos", "--gallery", "g", fails=True)
    assert (here / "g").read_bytes() == content


def test_the_best_method_is_chosen_and_foreign_code_needs_trust(here):
    methods = {
        "guess": {"estimator": "sklearn.dummy.DummyClassifier"},
        "svm": {"estimator": "sklearn.svm.SVC"},
    }
    write_params(here, methods=methods)
    assert "Method: svm, the best of 2" in fewface(
        "enroll", "photos", "--gallery", "own", "--params", "params.yaml"
    )
    assert "--trust-code" in fewface("identify", "photos/dee/0.png", "--gallery", "own", fails=True)
    assert ": dee (" in fewface(
        "identify", "photos/dee/0.png", "--gallery", "own", "--trust-code", "--closed-set"
    )


def write_version_1(path, samples, version=1):
    """The format as released, spelt out so that a change to the writer cannot hide a change to it."""
    method = {
        "name": "cnr",
        "recipe": {"estimator": "fewface.CNRClassifier", "transformers": {}, "params": {"ridge": 0.1}},
        "input": {
            "kind": "patches",
            "size": [32, 32],
            "grid": [2, 2],
            "normalize": "unit",
            "symmetric": True,
            "blends": 3,
            "blend_weight": 0.9,
        },
        "folder": "/nowhere",
        "seed": 0,
        "weights": "",
    }
    header = {
        "format": "fewface-gallery",
        "version": version,
        "method": method,
        "labels": [*"aaaabbbb"],
        "rate": None,
        "check_score": -1,
    }
    with path.open("wb") as file:
        np.savez(
            file,
            header=np.frombuffer(json.dumps(header).encode(), np.uint8),
            samples=samples,
            stranger_scores=np.full(8, 1e30),
        )


def test_format_1_opens_and_a_threshold_from_other_code_is_set_anew(here):
    samples = gallery.load(here / "g").samples[:8]
    write_version_1(here / "g", samples)
    assert identify("photos/007/0.png")[0]["label"] == "a"
    write_version_1(here / "g", samples, version=2)
    assert "format version 2" in fewface("identify", "photos/007/0.png", "--gallery", "g", fails=True)
