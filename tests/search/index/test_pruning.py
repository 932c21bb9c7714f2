"""A `ChiSquareIndex` that is asked for a recall."""

import pickle
from copy import copy

import numpy as np
import pytest

from fewface import BruteForceClassifier, ChiSquareIndex
from fewface.errors import InputError

N_PEOPLE = 1500


def embeddings(people, seed):
    """Return a photo of each of `people`, with no dominant axes."""
    centres = np.random.default_rng(0).normal(size=(2 * N_PEOPLE, 64))
    return centres[people] + 0.7 * np.random.default_rng(seed).normal(size=(len(people), 64))


def histograms(people, seed):
    """Return a photo of each of `people`, long enough for int8 rows. A person's photos are very alike."""
    rng = np.random.default_rng(0)
    centres, axes = (
        rng.normal(size=(2 * N_PEOPLE, 48)),
        rng.normal(size=(48, 1024)) / np.arange(2, 50)[:, None],
    )
    points = centres[people] + 0.1 * np.random.default_rng(seed).normal(size=(len(people), 48))
    return np.exp(0.5 * points @ axes)


@pytest.fixture(scope="module")
def tuned():
    people = np.arange(4 * N_PEOPLE) % N_PEOPLE
    return ChiSquareIndex(metric="cosine", recall=0.9).fit(embeddings(people, 1), people)


@pytest.mark.parametrize(
    ("photos", "metric", "n_components", "labels_show_people"),
    [(embeddings, "cosine", None, True), (histograms, "chi2", 16, True), (histograms, "chi2", 16, False)],
)
def test_the_recall_holds_for_new_photos_and_for_impostors(photos, metric, n_components, labels_show_people):
    people = np.arange(4 * N_PEOPLE) % N_PEOPLE
    X, labels = photos(people, 1), people if labels_show_people else np.arange(len(people))
    index, brute_force = ChiSquareIndex(n_components, metric=metric), BruteForceClassifier(metric)
    for model in index, brute_force:
        model.fit(X, labels)
    for probes in photos(np.arange(400), 2), photos(N_PEOPLE + np.arange(400), 3):
        nearest, exact = brute_force.search(probes).index, index.set_params(recall=None).search(probes)
        for recall in 0.8, 0.98:
            result = index.set_params(recall=recall).search(probes)
            # Without such labels, tuning can only imitate impostors roughly.
            assert np.mean(result.index == nearest) >= recall - (0 if labels_show_people else 0.03)
            assert result.n_distances.sum() < exact.n_distances.sum()


def test_the_recall_holds_for_several_neighbours(tuned):
    probes = embeddings(N_PEOPLE + np.arange(300), 2)
    found, nearest = (
        model.kneighbors(probes, 10).index for model in (tuned, copy(tuned).set_params(recall=1))
    )
    assert 0.9 <= (found[:, :, None] == nearest[:, None]).any(axis=1).mean() < 1


def test_a_probe_gets_the_same_answer_alone_and_in_any_batch(tuned, assert_same):
    probes = embeddings(np.arange(1000, 2100), 2)
    together = tuned.search(probes)
    assert_same(together, map(np.concatenate, zip(*map(tuned.search, probes[:, None]), strict=True)))


def test_a_gallery_too_small_to_show_the_recall_is_searched_exactly(faces, assert_same):
    asked, exact = (
        ChiSquareIndex(4, recall=recall).fit(faces.gallery, faces.labels) for recall in (0.99, None)
    )
    assert_same(asked.search(faces.probes), exact.search(faces.probes))


def test_a_saved_pickled_or_slightly_grown_index_is_not_tuned_again(
    tuned, tmp_path, monkeypatch, assert_same
):
    probes = embeddings(N_PEOPLE + np.arange(300), 2)
    tuned.save(tmp_path / "index")
    monkeypatch.setattr("fewface.search.index.chi_square_index.tune_ratios", None)
    for model in ChiSquareIndex.load(tmp_path / "index"), pickle.loads(pickle.dumps(tuned)):
        assert_same(model.search(probes), tuned.search(probes))
        assert model.add(probes[:1], [-1]).predict(probes[:1]) == -1


def test_an_index_is_tuned_again_when_it_gets_lists():
    X, probes = embeddings(np.arange(5000) % N_PEOPLE, 1), embeddings(N_PEOPLE + np.arange(300), 2)
    index = ChiSquareIndex(metric="cosine", recall=0.9).fit(X[:-1], range(4999)).add(X[-1:], [4999])
    assert index.score(probes, BruteForceClassifier("cosine").fit(X, range(5000)).predict(probes)) >= 0.9


@pytest.mark.parametrize(
    ("params", "message"),
    [
        *(({"recall": value}, "recall: ") for value in (0, 99, np.nan, "high", [0.9])),
        ({"recall": 0.9, "n_candidates": 8}, "either"),
    ],
)
def test_a_bad_recall_is_explained_before_and_after_fit(faces, params, message):
    with pytest.raises(InputError, match=message):
        ChiSquareIndex(**params).fit(faces.gallery, faces.labels)
    with pytest.raises(InputError, match=message):
        ChiSquareIndex().fit(faces.gallery, faces.labels).set_params(**params).search(faces.probes)
