"""Galleries whose method or features are a user's."""

import sys

import pytest

from fewface.gallery.storage.file import read_gallery

from support import write_orl, write_params

TRUST = "--trust-code"
METHOD = """
import sys
import numpy as np
from fewface import CosineClassifier

class Mine(CosineClassifier):
    def class_scores(self, X):
        scores = super().class_scores(X)
        {}
        return scores
"""


@pytest.fixture
def enroll(empty, fewface, monkeypatch):
    write_orl(empty / "photos", "abc", photos=range(3))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(methods, fails=False, **sections):
        write_params(empty, methods=methods, **sections)
        return fewface("enroll", "photos", "--params", "params.yaml", TRUST, fails=fails)

    return run


@pytest.fixture
def write(empty):
    """Writes plugged.py, as a new process would find it."""

    def run(text):
        (empty / "plugged.py").write_text(text)
        sys.modules.pop("plugged", None)

    yield run
    sys.modules.pop("plugged", None)


def test_a_method_that_could_identify_nobody_is_refused_or_passed_over(enroll, empty):
    blind = {
        "1-nn": {"estimator": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 1}},
        "guess": {"estimator": "sklearn.dummy.DummyClassifier"},
    }
    for name, method in blind.items():
        assert "could identify nobody" in enroll({name: method}, fails=True)
    assert not (empty / "g").exists()
    assert "Method: cos, the best of 3" in enroll(blind | {"cos": {"estimator": "fewface.CosineClassifier"}})


def test_the_method_is_chosen_by_whom_it_identifies_at_the_threshold(enroll, write):
    write(METHOD.format("scores = scores + np.sin(np.sum(X, axis=1, keepdims=True))"))  # it ranks as well
    methods = {"erratic": {"estimator": "plugged.py:Mine"}, "cos": {"estimator": "fewface.CosineClassifier"}}
    assert "Method: cos" in enroll({name: method | {"input": "hog"} for name, method in methods.items()})


def test_an_svc_goes_from_three_people_to_two_and_to_one(enroll, fewface, empty):
    enroll({"svm": {"estimator": "sklearn.svm.SVC"}})
    assert TRUST in fewface("identify", "photos/a/0.png", fails=True)
    assert "at most 5%" in fewface("remove", "c", TRUST)
    assert fewface.labels("photos/a/1.png", "photos/c/0.png", TRUST) == ["a", None]
    assert "next use" in fewface("remove", "b", TRUST)
    assert read_gallery(empty / "g").people == ["a"]


def test_removal_runs_no_untrusted_code_and_needs_none(enroll, write, fewface, empty):
    write(METHOD.format("pass"))
    enroll({"mine": {"estimator": "plugged.py:Mine"}})
    write("open('ran', 'w').close()")
    fewface("remove", "c")
    assert not (empty / "ran").exists()
    write(METHOD.format("pass"))
    assert fewface.labels("photos/a/0.png", "photos/c/0.png", TRUST) == ["a", None]
    (empty / "plugged.py").unlink()
    assert "no such file" in fewface("remove", "b", TRUST)
    assert read_gallery(empty / "g").people == ["a"]


@pytest.mark.parametrize(("fault", "cause"), [("sys.exit(0)", "SystemExit"), ("scores *= np.nan", "NaN")])
def test_a_failing_method_is_named(enroll, write, fewface, fault, cause):
    write(METHOD.format("pass"))
    methods = {"mine": {"estimator": "plugged.py:Mine"}}
    enroll(methods)
    write(METHOD.format(fault))
    for message in (enroll(methods, fails=True), fewface("identify", "photos/a/0.png", TRUST, fails=True)):
        assert "mine failed" in message
        assert cause in message
    assert "Removed c" in fewface("remove", "c", TRUST)


def test_an_edited_method_gets_a_new_threshold_and_infinite_scores_are_valid_json(enroll, write, fewface):
    write(METHOD.format("pass"))
    enroll({"mine": {"estimator": "plugged.py:Mine"}})
    write(METHOD.format("scores = np.where(scores < scores.max(axis=1)[:, None], -np.inf, scores + 5)"))
    assert fewface.labels("photos/a/0.png", TRUST) == ["a"]
    assert fewface.identify("photos/a/0.png", TRUST)[0]["threshold"] > 5


def test_rows_of_a_changed_feature_function_are_not_compared(enroll, write, fewface):
    function = (
        "def rows(faces):\n    x = faces.reshape(len(faces), -1) ** {}\n    return x / x.std(1)[:, None]\n"
    )
    write(function.format("1.0"))  # a blank picture gives it NaN
    inputs = {"own": {"kind": "features", "function": "plugged.py:rows", "size": 16}}
    with pytest.warns(RuntimeWarning):
        enroll({"cos": {"estimator": "fewface.CosineClassifier", "input": "own"}}, inputs=inputs)
    assert TRUST in fewface("identify", "photos/a/0.png", fails=True)
    write("# a harmless edit\n" + function.format("1.0"))
    assert fewface.labels("photos/a/0.png", TRUST) == ["a"]
    write(function.format("1.01"))
    assert "has changed" in fewface("identify", "photos/a/0.png", TRUST, fails=True)
    assert "has changed" in fewface("enroll", "photos", TRUST, "--params", "params.yaml", fails=True)
