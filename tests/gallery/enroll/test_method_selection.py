"""Choosing a new gallery's method."""

from fewface import Gallery
from fewface.gallery.enroll import method_selection
from fewface.recognition.cohort import portraits

from support import write_params

METHODS = {
    "nn": {"estimator": "fewface.BruteForceClassifier", "input": "hog"},
    "lbp": {"estimator": "fewface.LBPClassifier"},
    "eigenfaces": {"estimator": "fewface.EigenfacesClassifier", "params": {"n_components": 4}},
}


def test_skipping_the_methods_that_cannot_win_keeps_the_choice(empty, monkeypatch):
    write_params(empty, methods=METHODS)
    photos = {f"p{n}": list(portraits()[:3, n]) for n in range(30)}
    highest_possible_tpir, validate = method_selection.highest_possible_tpir, method_selection.validate
    validated = []

    def validate_within_the_bound(fitted, probes):
        validation = validate(fitted, probes)
        assert validation.tpir <= highest_possible_tpir(fitted, probes)
        validated.append(fitted.recognizer.name)
        return validation

    def enroll():
        validated.clear()
        notes = Gallery().enroll(photos, params="params.yaml", crop="none", false_positive_rate=0.3)
        return notes, list(validated)

    monkeypatch.setattr(method_selection, "validate", validate_within_the_bound)
    notes, fewer = enroll()
    monkeypatch.setattr(method_selection, "highest_possible_tpir", lambda *_: 2)
    assert enroll() == (notes, list(METHODS))
    assert fewer == ["nn", "lbp"]
