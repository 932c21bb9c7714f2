"""The contract that every search method must meet."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import cosine_distances
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewface import (
    BruteForceClassifier,
    ChiSquareIndex,
    ClusterTreeClassifier,
    DEMClassifier,
    DMLANNClassifier,
    KDTreeClassifier,
    chi2_distances,
)
from fewface.errors import InputError
from fewface.kernels.jit import as_read_only
from fewface.search.matrix import gallery_distances

CHI2 = [
    BruteForceClassifier(),
    DMLANNClassifier(),
    DEMClassifier(),
    ClusterTreeClassifier(),
    ChiSquareIndex(),
    KDTreeClassifier(),
]
COSINE = [model(metric="cosine") for model in (BruteForceClassifier, DMLANNClassifier, DEMClassifier)]


@parametrize_with_checks(CHI2 + COSINE)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [*CHI2, ChiSquareIndex(8, n_candidates=2)], ids=repr)
def test_answers_are_true_distances_and_do_not_depend_on_the_other_probes(model, faces, assert_same):
    model = clone(model).fit(faces.gallery, faces.labels)
    result = model.search(faces.probes)
    distances = chi2_distances(faces.probes, faces.gallery)
    np.testing.assert_array_equal(result.distance, distances[np.arange(len(distances)), result.index])
    assert model.score(faces.probes, faces.truth) > 0.9
    singly = [model.search(probe[None]) for probe in faces.probes]
    assert_same(result, map(np.concatenate, zip(*singly, strict=True)))


@pytest.mark.parametrize("model", CHI2, ids=repr)
@pytest.mark.parametrize(("value", "message"), [(-1, "Negative"), (np.nan, "NaN"), (1e30, "Multiply")])
@pytest.mark.parametrize("column", [0, 74])
def test_a_bad_value_in_any_probe_is_explained(model, value, message, column, faces):
    probes = faces.probes.copy()
    probes[-1, column] = value
    with pytest.raises(InputError, match=message):
        clone(model).fit(faces.gallery, faces.labels).search(probes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", CHI2 + COSINE, ids=repr)
def test_a_gallery_of_black_images_one_per_person_gives_finite_answers(model):
    result = clone(model).fit(np.zeros((50, 20)), np.arange(50)).search(np.tril(np.ones((2, 20)), -1))
    assert np.isfinite(result.distance).all()
    assert not result.index.any()


@pytest.mark.parametrize("model", COSINE, ids=repr)
def test_cosine_serves_signed_features_of_any_length(model, faces):
    X, probes = faces.gallery - 1, (faces.probes - 1) * np.geomspace(1e-3, 1e3, 41)[:, None]
    result = clone(model).fit(X, faces.labels).search(probes)
    np.testing.assert_allclose(
        result.distance, cosine_distances(probes, X)[range(41), result.index], atol=1e-6
    )
    assert (faces.labels[result.index] == faces.truth).mean() > 0.9


@pytest.mark.parametrize("model", CHI2 + COSINE, ids=repr)
@pytest.mark.parametrize(
    "wrap", [np.asarray, as_read_only, memoryview], ids=["array", "read-only view", "buffer"]
)
def test_changing_the_arguments_after_fit_changes_nothing(model, wrap, faces, assert_same):
    X, y = faces.gallery.copy(), faces.labels.copy()
    matrices = {"distances": gallery_distances(X, model.metric)} if hasattr(model, "needs") else {}
    model = clone(model).fit(wrap(X), y, **matrices)
    before = model.predict(faces.probes), *model.search(faces.probes)
    for array in (X, y, *matrices.values()):
        np.random.default_rng(0).shuffle(array)
    assert_same((model.predict(faces.probes), *model.search(faces.probes)), before)


@pytest.mark.parametrize("model", CHI2, ids=repr)
def test_a_read_only_or_memory_mapped_gallery_is_not_copied(model, faces, tmp_path):
    read_only = faces.gallery.copy()
    read_only.setflags(write=False)
    np.save(tmp_path / "X.npy", read_only)
    for X in (read_only, *(np.load(tmp_path / "X.npy", mmap_mode=mode) for mode in ("r", "r+"))):
        assert np.shares_memory(clone(model).fit(X, faces.labels).gallery_, X)


def test_brute_force_scores_each_person_by_the_nearest_image_and_agrees_on_ties(faces):
    X, y = np.vstack([faces.gallery, faces.gallery]), np.r_[faces.labels + 30, faces.labels]
    model = BruteForceClassifier().fit(X, y)
    scores, distances = model.class_scores(faces.probes), chi2_distances(faces.probes, X)
    np.testing.assert_allclose(-scores.T, [distances[:, y == person].min(axis=1) for person in range(60)])
    np.testing.assert_array_equal(model.classes_[scores.argmax(axis=1)], model.predict(faces.probes))
    np.testing.assert_array_equal(model.search(faces.probes).index, distances.argmin(axis=1))


def test_the_tree_counts_centroids_and_the_leaf():
    X = np.array([[90, 1], [91, 1], [92, 1], [1, 90], [1, 91]])
    result = ClusterTreeClassifier(n_branches=2, leaf_size=3).fit(X, range(5)).search([[93, 1], [1, 80]])
    assert result.index.tolist() == [2, 3]
    assert result.n_distances.tolist() == [2 + 3, 2 + 2]


THREADS_SCRIPT = """
import multiprocessing, numba, numpy as np, threadpoolctl
import fewface
from fewface.kernels import jit
from fewface.search.dmlann import classifier

jit._WORK_PER_BLOCK = 1
X, probes = np.split(np.random.default_rng(0).random((700, 40), np.float32), [600])
names = "BruteForceClassifier", "DMLANNClassifier", "DEMClassifier", "ClusterTreeClassifier", "ChiSquareIndex"
for name in names:
    answers = []
    for n_threads in (1, 3):
        numba.set_num_threads(n_threads)
        with threadpoolctl.threadpool_limits(n_threads):
            settings = {"parallel_clusters": True, "max_iter": 5} if name == "DMLANNClassifier" else {}
            model = getattr(fewface, name)(**settings).fit(X, np.arange(600) // 3)
            answers.append(np.hstack([model.search(probes), *(model.search(x[None]) for x in probes[:5])]))
    np.testing.assert_array_equal(*answers)
can_be_parallel = numba.threading_layer() != "workqueue"
assert bool(classifier.search_probes_with_parallel_clusters.signatures) == can_be_parallel

X, probes = np.split(np.random.default_rng(0).random((5100, 40), np.float32), [5000])
answers = []
for n_threads in (1, 3):
    numba.set_num_threads(n_threads)
    with threadpoolctl.threadpool_limits(n_threads):
        answers.append(fewface.ChiSquareIndex(recall=0.5).fit(X, np.arange(5000)).search(probes))
np.testing.assert_array_equal(*answers)

model = fewface.DMLANNClassifier(parallel_clusters=True).fit(X[:600], np.arange(600) // 3)
child = multiprocessing.get_context("fork").Process(target=model.search, args=(probes[:1],))
child.start()
child.join()
assert child.exitcode == 0
"""


def test_answers_are_the_same_at_any_thread_count_and_a_fork_is_safe():
    threads = dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"], "3")
    subprocess.run([sys.executable, "-c", THREADS_SCRIPT], env=os.environ | threads, check=True)


def test_plain_functions_import_no_more_than_they_need():
    script = """
import sys, fewface.search.memory_limit, fewface.imaging.hog
assert "numba" not in sys.modules
import fewface.search.chi2, fewface.search.matrix
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
