"""When `CosineClassifier` searches an index, and that its answers stay the same."""

import subprocess
import sys

import numpy as np
import pytest

from fewface import CosineClassifier


@pytest.mark.parametrize("seed", range(3))
def test_the_index_gives_the_best_scoring_person_even_in_ties(seed, monkeypatch):
    monkeypatch.setattr("fewface.classifiers.baselines.cosine._MIN_ROWS_FOR_INDEX", 100)
    monkeypatch.setattr("fewface.classifiers.baselines.cosine._MIN_PROBES_FOR_INDEX", 100)
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(200, 24))
    gallery = np.vstack([rows, 2 * rows[:20], rows[20:40] + 1e-9 * rng.normal(size=(20, 24))])
    probes = np.vstack([rows[:80] + 0.3 * rng.normal(size=(80, 24)), np.zeros(24)])
    model = CosineClassifier()
    for labels in rng.permutation(240) // 2, rng.permutation(240).astype(str):
        model.fit(gallery, labels)
        for has_index in False, True:
            answers = model.predict(probes)
            assert (model._index is not None) == has_index
            np.testing.assert_array_equal(answers, model.classes_[model.class_scores(probes).argmax(axis=1)])


def test_a_gallery_of_thousands_needs_no_numba_and_its_scorer_no_scikit_learn():
    script = """
import sys, numpy as np, fewface.classifiers.baselines.cosine_scorer
assert "sklearn" not in sys.modules
X = np.random.default_rng(0).normal(size=(5000, 8))
fewface.CosineClassifier().fit(X, np.arange(5000)).predict(X)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
