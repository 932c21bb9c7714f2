import mmap
import os
import pickle
import subprocess
import sys
from copy import copy
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fewface import ChiSquareIndex, chi2_distances
from fewface.errors import InputError
from fewface.kernels.jit import as_read_only, kernel
from fewface.search.index.codes import SEGMENT_LENGTH, encode, learn_encoder
from fewface.search.index.int8_quantization import Int8Probes, Int8Rows, int8_bound_exceeds, quantize_probe
from fewface.search.index.inverted_lists import MIN_IMAGES_FOR_LISTS, InvertedLists
from fewface.search.metrics import distances_between, prepare_rows

from support import release_source

KINDS = {
    "even": lambda rng, shape: rng.random(shape),
    "counts with ties": lambda rng, shape: rng.poisson(0.5, shape),
    "heavy tails": lambda rng, shape: rng.lognormal(0, 3, shape),
    "all or nothing": lambda rng, shape: np.broadcast_to(rng.integers(2, size=(shape[0], 1)), shape) * 255,
    "near copies": lambda rng, shape: rng.random(shape[1]) + 1e-4 * rng.random(shape),
    "black": lambda rng, shape: np.zeros(shape),
}
shapes = st.tuples(st.sampled_from([1, 2, 17, 150]), st.sampled_from([1, 2, 33, 200, 1031]))
METRICS = ["chi2", "cosine"]


def with_signs(X, metric):
    """Return `X`, with every other feature negated if the metric is the cosine."""
    return X * (-1) ** np.arange(X.shape[1]) if metric == "cosine" else X


def clustered_rows(n, seed=0):
    """Return rows around 300 centres, which span few dimensions."""
    centres, axes = np.random.default_rng(0).normal(size=(2, 300, 12))
    rng = np.random.default_rng(seed)
    points = centres[rng.integers(300, size=n)] + 0.4 * rng.normal(size=(n, 12))
    return np.exp(0.1 * points @ axes[:80].T + 0.02 * rng.normal(size=(n, 80))).astype(np.float32)


def brute_force_neighbours(probes, gallery, k, metric="chi2"):
    """Return the positions and distances of each probe's `k` nearest gallery rows."""
    distances = distances_between(prepare_rows(probes, metric), prepare_rows(gallery, metric), metric)
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return order, np.take_along_axis(distances, order, axis=1)


@settings(max_examples=150)
@given(
    st.sampled_from(list(KINDS)),
    shapes,
    st.sampled_from([1, 20, 256]),
    st.sampled_from([1, 5]),
    st.sampled_from(METRICS),
)
def test_exact_search_gives_the_neighbours_of_brute_force(assert_same, kind, shape, n_components, k, metric):
    (n, d), rng = shape, np.random.default_rng(0)
    X, probes = np.split(KINDS[kind](rng, (n + 27, d)), [n])
    probes = np.vstack([probes, X[:2], 100 * rng.random((2, d))])
    X, probes = with_signs(X, metric), with_signs(probes, metric)
    index = ChiSquareIndex(n_components, metric=metric).fit(X, np.arange(n))
    assert_same(index.kneighbors(probes, min(k, n))[:2], brute_force_neighbours(probes, X, k, metric))


@settings(max_examples=12)
@given(
    st.sampled_from(list(KINDS)), st.sampled_from([3, 40]), st.sampled_from([1, 70]), st.sampled_from(METRICS)
)
def test_with_lists_exact_search_is_exact_and_the_others_give_distinct_true_distances(
    assert_same, kind, d, k, metric
):
    rng, n = np.random.default_rng(0), MIN_IMAGES_FOR_LISTS
    X, probes = np.split(with_signs(KINDS[kind](rng, (n + 20, d)), metric), [n])
    probes = np.vstack([probes, X[:2], 100 * rng.random((2, d))])
    index = ChiSquareIndex(metric=metric).fit(X, np.arange(n))
    assert_same(index.kneighbors(probes, k)[:2], brute_force_neighbours(probes, X, k, metric))
    distances = distances_between(prepare_rows(probes, metric), index.gallery_, metric)
    for effort in ({"n_candidates": k}, {"recall": 0.5}):
        found = copy(index).set_params(**effort).kneighbors(probes, k)
        assert all(len(set(row)) == k for row in found.index)
        np.testing.assert_array_equal(found.distance, np.take_along_axis(distances, found.index, axis=1))


def test_int8_rows_spare_most_distances_where_no_axes_dominate(monkeypatch, assert_same):
    rng = np.random.default_rng(0)
    X = 1 + rng.random((200, 2048))
    probes = 0.5 * X[:20] + 0.5 * (1 + rng.random((20, 2048)))
    with_int8 = ChiSquareIndex(16).fit(X, np.arange(200)).search(probes)
    monkeypatch.setattr("fewface.search.index.chi_square_index._MAX_INT8_BYTES", 150 * 2048)
    outgrown = (
        ChiSquareIndex(16).fit(X[:100], np.arange(100)).add(X[100:], np.arange(100, 200)).search(probes)
    )
    assert_same(with_int8[:2], outgrown[:2])
    assert with_int8.n_distances.mean() < 15 < 150 < outgrown.n_distances.mean()


@pytest.fixture(scope="module", params=METRICS)
def large(request):
    X = clustered_rows(MIN_IMAGES_FOR_LISTS + 1000)
    index = ChiSquareIndex(32, metric=request.param).fit(X, np.arange(len(X)) // 3)
    return index, X, clustered_rows(200, seed=1)


def test_in_a_large_gallery_exact_search_stays_exact_and_more_candidates_raise_recall(large, assert_same):
    index, X, probes = large
    expected = brute_force_neighbours(probes, X, 3, index.metric)
    assert len(index.data_.lists.centroids) > 70
    recall = [
        np.mean(index.set_params(n_candidates=n).search(probes).index == expected[0][:, 0]) for n in (1, 16)
    ]
    assert recall[0] < 0.99 <= recall[1]
    for n in (len(X), None):
        assert_same(index.set_params(n_candidates=n).kneighbors(probes, 3)[:2], expected)


def test_an_approximate_search_reads_only_the_lists_around_the_probe(large):
    index, _, probes = large
    index = copy(index).set_params(n_candidates=4)
    data, neighbour = index.data_, index.search(probes[:1]).index
    # Give the probe's own code to every image of the furthest list.
    code, encoded = encode(prepare_rows(probes[:1], index.metric), data.encoder)[0], data.lists.to_images()
    furthest = encoded.list_ids[cdist(code.view(np.int16), encoded.codes.view(np.int16)).argmax()]
    encoded.codes[encoded.list_ids == furthest] = code
    assert np.sum(encoded.list_ids == furthest) >= 4
    index.data_ = data._replace(lists=InvertedLists.from_images(encoded))
    assert index.search(probes[:1]).index == neighbour
    single_list = encoded._replace(list_ids=0 * encoded.list_ids, centroids=encoded.centroids[:0])
    index.data_ = data._replace(lists=InvertedLists.from_images(single_list))
    assert index.search(probes[:1]).index != neighbour


def test_a_gallery_gets_lists_as_it_grows_and_copies_fill_one(assert_same):
    X = np.vstack([clustered_rows(100), np.ones((MIN_IMAGES_FOR_LISTS, 80), np.float32)])
    index = ChiSquareIndex(16, n_candidates=40).fit(X[:100], range(100))
    assert not len(index.data_.lists.centroids)
    index.add(X[100:], np.full(MIN_IMAGES_FOR_LISTS, 100))
    assert len(index.data_.lists.centroids)
    assert_same(index.kneighbors(X[[5, -1]], 1)[:2], brute_force_neighbours(X[[5, -1]], X, 1))
    assert index.remove(np.arange(1, len(X))).predict(X[-1:]) == 0


def test_a_large_index_is_loaded_with_its_lists_and_its_rows_stay_in_the_file(large, tmp_path, assert_same):
    index, _, probes = large
    index.set_params(n_candidates=np.int64(2)).save(tmp_path / "faces.index")
    loaded = ChiSquareIndex.load(str(tmp_path / "faces.index"))
    assert loaded.get_params() == index.get_params()
    assert_same(loaded.search(probes), index.search(probes))
    owner = loaded.gallery_
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner, mmap.mmap)


WRITE_FORMAT_1 = """
import sys, numpy as np, fewface
assert fewface.__file__.startswith(sys.argv[1])
X = np.load("X.npy")
for metric, n in ("chi2", len(X)), ("cosine", 50):
    index = fewface.ChiSquareIndex(80, 40, random_state=3, metric=metric)
    index.fit(X[:n], [f"Zoë {i // 3}" for i in range(n)]).save(metric)
"""


def test_files_of_format_1_open_whole_and_can_be_tuned_grown_and_saved(tmp_path, assert_same):
    X, probes = clustered_rows(MIN_IMAGES_FOR_LISTS), clustered_rows(100, seed=1)
    np.save(tmp_path / "X.npy", X)
    source = release_source("7f312cc", tmp_path)
    script = [sys.executable, "-c", WRITE_FORMAT_1, source]
    subprocess.run(script, cwd=tmp_path, env=os.environ | {"PYTHONPATH": source}, check=True)
    for metric, n in ("chi2", len(X)), ("cosine", 50):
        index = ChiSquareIndex.load(tmp_path / metric)
        assert index.get_params() == ChiSquareIndex(80, 40, random_state=3, metric=metric).get_params()
        assert_same(
            (index.gallery_, index.labels_),
            (prepare_rows(X[:n], metric), [f"Zoë {i // 3}" for i in range(n)]),
        )
        expected = brute_force_neighbours(probes, X[:n], 3, metric)
        for effort in ({}, {"n_candidates": None, "recall": 0.99}):
            assert np.mean(index.set_params(**effort).kneighbors(probes, 3).index == expected[0]) > 0.97
        assert_same(index.set_params(recall=None).kneighbors(probes, 3)[:2], expected)
        index.add(probes[:1], ["new"]).save(tmp_path / metric)
        assert ChiSquareIndex.load(tmp_path / metric).predict(probes[:1]) == ["new"]


def test_the_file_is_private_and_holds_nothing_of_removed_images(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    X, path = clustered_rows(4), tmp_path / "faces.index"
    ChiSquareIndex().fit(X, ["ann", "Robert", "cy", "di"]).remove([1]).save(path)
    content = path.read_bytes()
    assert [row.tobytes() in content for row in X] == [True, False, True, True]
    assert b"Robert" not in content
    assert path.stat().st_mode & 0o777 == 0o600
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path)


def test_other_and_damaged_files_are_refused_and_left_alone(tmp_path, monkeypatch):
    index, path = ChiSquareIndex().fit(clustered_rows(40), range(40)), tmp_path / "faces.index"
    with pytest.raises(InputError, match="There is no index"):
        ChiSquareIndex.load(path)
    index.save(path)
    whole, code = path.read_bytes(), index.data_.lists.codes[0].tobytes()
    for content in (b"notes", pickle.dumps(index), whole[:-9], whole.replace(code, code[::-1])):
        path.write_bytes(content)
        for use in (ChiSquareIndex.load, index.save):
            with pytest.raises(InputError, match="not a fewface index, or it is damaged"):
                use(path)
        assert path.read_bytes() == content
    path.write_bytes(whole)
    monkeypatch.setattr("fewface.search.index.index_file.VERSION", 0)
    with pytest.raises(InputError, match="Upgrade fewface"):
        ChiSquareIndex.load(path)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [3, 5000])
@pytest.mark.parametrize("metric", METRICS)
def test_codes_and_int8_rows_bound_the_distance_from_below_and_do_not_overflow(kind, d, metric):
    X = prepare_rows(with_signs(KINDS[kind](np.random.default_rng(1), (40, d)), metric), metric)
    encoder = learn_encoder(X, 256, random_state=0, cosine=metric == "cosine")
    pairs, int8_rows = encode(X, encoder, with_int8=True)
    codes, roots = pairs.view(np.int16).astype(float), np.sqrt(distances_between(X, X, metric))
    assert (cdist(codes, codes) <= encoder.gain * roots + encoder.slack).all()
    assert (cdist(int8_rows, int8_rows) <= encoder.int8_gain * roots + encoder.int8_slack).all()
    assert np.linalg.norm(codes, axis=1).max() < 2**14


@kernel
def _int8_bound_exceeds(phi, encoder, probe, gallery, rho):
    quantize_probe(phi, encoder, probe, 0)
    return int8_bound_exceeds(encoder, probe, 0, gallery, 0, 0, rho)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 99), st.sampled_from([2, 512, 1300]), st.sampled_from([None, 127, -127]))
def test_int8_rows_are_compared_exactly_even_at_their_extremes(seed, d, extreme):
    probe, row = np.random.default_rng(seed).integers(-127, 128, (2, d))
    if extreme:
        probe[:], row[:] = 127, extreme
    encoder = learn_encoder(np.eye(2), 1, 0)._replace(int8_scale=1.0, int8_gain=1.0, int8_slack=0.0)
    gallery = Int8Rows.from_rows(np.pad(row, (0, -d % SEGMENT_LENGTH))[None])
    square = ((probe - row) ** 2).sum()
    exceeds = partial(
        _int8_bound_exceeds,
        probe.astype(np.int16),
        encoder,
        Int8Probes.allocate(1, gallery.squared_norms.shape[1]),
        gallery,
    )
    assert not exceeds(square + 0.5)
    assert square == 0 or exceeds(square - 0.5)


def test_exact_search_computes_few_distances(faces):
    result = ChiSquareIndex().fit(faces.gallery, faces.labels).search(faces.probes)
    assert 1 <= result.n_distances.mean() < 12


@pytest.mark.parametrize("n_candidates", [1, 32, 1000])
def test_approximate_search_reranks_the_nearest_codes(faces, n_candidates):
    index = ChiSquareIndex(70).fit(faces.gallery, faces.labels).set_params(n_candidates=n_candidates)
    gallery, probes = (
        encode(as_read_only(X), index.data_.encoder)[0].view(np.int16) * 1.0 for X in faces[::2]
    )
    shortlist = np.argsort(np.linalg.norm(probes[:, None] - gallery, axis=2), axis=1)[:, :n_candidates]
    expected = np.take_along_axis(chi2_distances(faces.probes, faces.gallery), shortlist, axis=1).min(axis=1)
    result = index.search(faces.probes)
    np.testing.assert_array_equal(result.distance, expected)
    assert result.n_distances.max() <= n_candidates


def test_added_images_and_people_are_found_exactly(faces, assert_same):
    X, names = faces.gallery, np.array([f"person {'x' * label}" for label in faces.labels])
    index = ChiSquareIndex().fit(X[:5], names[:5].tolist())
    index.add(X[5:6], names[5:6]).add(X[6:], names[6:])
    assert_same(index.kneighbors(faces.probes, 3)[:2], brute_force_neighbours(faces.probes, X, 3))
    assert_same((index.classes_, index.predict(X)), (np.unique(names), names))


def test_bad_requests_are_explained_and_change_nothing(faces):
    index = ChiSquareIndex(n_candidates=2).fit(faces.gallery, faces.labels)
    with pytest.raises(InputError, match="120 images"):
        index.kneighbors(faces.probes, 121)
    with pytest.raises(InputError, match="n_candidates"):
        index.kneighbors(faces.probes, 3)
    with pytest.raises(InputError, match="gallery's kind"):
        index.add(faces.probes[:1], ["ann"])
    with pytest.raises(InputError, match="75 features"):
        index.add([[1, 2]], [3])
    for wrong in ([120], [-121], [2**64 - 1], ["ann"], [True, False], [0.5], True, False):
        with pytest.raises(InputError, match="positions among the gallery's 120"):
            index.remove(wrong)
    with pytest.raises(InputError, match="every image"):
        index.remove(np.arange(120))
    assert len(index.remove([]).labels_) == len(index.data_.lists.to_images().codes) == 120
