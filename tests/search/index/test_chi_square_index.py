import mmap
import pickle
import subprocess
from copy import copy
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fewface import ChiSquareIndex, chi2_distances
from fewface.errors import InputError
from fewface.kernels.jit import frozen, kernel
from fewface.search.index.codes import STRETCH, encode, learn_coder
from fewface.search.index.int8_quantization import NarrowProbe, NarrowRows, fill_probe, is_beyond
from fewface.search.index.inverted_lists import FEWEST_LISTED, CodeBook
from fewface.search.metrics import pairwise, prepare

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


def signed(X, metric):
    return X * (-1) ** np.arange(X.shape[1]) if metric == "cosine" else X


def crowd(n, seed=0):
    """Rows around 300 centres, which span few dimensions."""
    centres, axes = np.random.default_rng(0).normal(size=(2, 300, 12))
    rng = np.random.default_rng(seed)
    points = centres[rng.integers(300, size=n)] + 0.4 * rng.normal(size=(n, 12))
    return np.exp(0.1 * points @ axes[:80].T + 0.02 * rng.normal(size=(n, 80))).astype(np.float32)


def nearest(probes, gallery, k, metric="chi2"):
    distances = pairwise(prepare(probes, metric), prepare(gallery, metric), metric)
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
    X, probes = signed(X, metric), signed(probes, metric)
    index = ChiSquareIndex(n_components, metric=metric).fit(X, np.arange(n))
    assert_same(index.kneighbors(probes, min(k, n))[:2], nearest(probes, X, k, metric))


def test_narrow_rows_spare_most_distances_where_no_axes_dominate(monkeypatch, assert_same):
    rng = np.random.default_rng(0)
    X = 1 + rng.random((200, 2048))
    probes = 0.5 * X[:20] + 0.5 * (1 + rng.random((20, 2048)))
    with_narrow = ChiSquareIndex(16).fit(X, np.arange(200)).search(probes)
    monkeypatch.setattr("fewface.search.index.chi_square_index._MOST_NARROW", 150 * 2048)
    outgrown = (
        ChiSquareIndex(16).fit(X[:100], np.arange(100)).add(X[100:], np.arange(100, 200)).search(probes)
    )
    assert_same(with_narrow[:2], outgrown[:2])
    assert with_narrow.n_distances.mean() < 15 < 150 < outgrown.n_distances.mean()


@pytest.fixture(scope="module", params=METRICS)
def large(request):
    X = crowd(FEWEST_LISTED + 1000)
    return ChiSquareIndex(32, metric=request.param).fit(X, np.arange(len(X)) // 3), X, crowd(200, seed=1)


def test_in_a_large_gallery_exact_search_stays_exact_and_more_effort_comes_nearer(large, assert_same):
    index, X, probes = large
    expected = nearest(probes, X, 3, index.metric)
    assert len(index.stored_.book.centres) > 300
    recall = [
        np.mean(index.set_params(n_candidates=n).search(probes).index == expected[0][:, 0]) for n in (1, 16)
    ]
    assert recall[0] < 0.99 <= recall[1]
    for n in (len(X), None):
        assert_same(index.set_params(n_candidates=n).kneighbors(probes, 3)[:2], expected)


def test_an_approximate_search_reads_only_the_lists_around_the_probe(large):
    index, _, probes = large
    index = copy(index).set_params(n_candidates=4)
    stored, found = index.stored_, index.search(probes[:1]).index
    # Give the probe's own code to every image of the furthest list.
    code, coded = encode(prepare(probes[:1], index.metric), stored.coder)[0], stored.book.coded()
    furthest = coded.lists[cdist(code.view(np.int16), coded.codes.view(np.int16)).argmax()]
    coded.codes[coded.lists == furthest] = code
    assert np.sum(coded.lists == furthest) >= 4
    index.stored_ = stored._replace(book=CodeBook.of(coded))
    assert index.search(probes[:1]).index == found
    in_one = coded._replace(lists=0 * coded.lists, centres=coded.centres[:0])
    index.stored_ = stored._replace(book=CodeBook.of(in_one))
    assert index.search(probes[:1]).index != found


def test_a_gallery_gets_lists_as_it_grows_and_copies_fill_one(assert_same):
    X = np.vstack([crowd(100), np.ones((FEWEST_LISTED, 80), np.float32)])
    index = ChiSquareIndex(16, n_candidates=40).fit(X[:100], range(100))
    assert not len(index.stored_.book.centres)
    index.add(X[100:], np.full(FEWEST_LISTED, 100))
    assert len(index.stored_.book.centres)
    assert_same(index.kneighbors(X[[5, -1]], 1)[:2], nearest(X[[5, -1]], X, 1))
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


def test_the_file_is_private_and_holds_nothing_of_removed_images(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    X, path = crowd(4), tmp_path / "faces.index"
    ChiSquareIndex().fit(X, ["ann", "Robert", "cy", "di"]).remove([1]).save(path)
    content = path.read_bytes()
    assert [row.tobytes() in content for row in X] == [True, False, True, True]
    assert b"Robert" not in content
    assert path.stat().st_mode & 0o777 == 0o600
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path)


def test_other_and_damaged_files_are_refused_and_left_alone(tmp_path, monkeypatch):
    index, path = ChiSquareIndex().fit(crowd(40), range(40)), tmp_path / "faces.index"
    with pytest.raises(InputError, match="There is no index"):
        ChiSquareIndex.load(path)
    index.save(path)
    whole, code = path.read_bytes(), index.stored_.book.codes[0].tobytes()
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
def test_codes_and_narrow_rows_bound_the_distance_from_below_and_do_not_overflow(kind, d, metric):
    X = prepare(signed(KINDS[kind](np.random.default_rng(1), (40, d)), metric), metric)
    coder = learn_coder(X, 256, random_state=0, cosine=metric == "cosine")
    pairs, narrow = encode(X, coder, with_narrow=True)
    codes, roots = pairs.view(np.int16).astype(float), np.sqrt(pairwise(X, X, metric))
    assert (cdist(codes, codes) <= coder.gain * roots + coder.slack).all()
    assert (cdist(narrow, narrow) <= coder.narrow_gain * roots + coder.narrow_slack).all()
    assert np.linalg.norm(codes, axis=1).max() < 2**14


@kernel
def _is_beyond(levels, coder, probe, gallery, rho):
    fill_probe(levels, coder, probe)
    return is_beyond(coder, probe, gallery, 0, 0, rho)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 99), st.sampled_from([2, 512, 1300]), st.sampled_from([None, 127, -127]))
def test_narrow_rows_are_compared_exactly_even_at_their_extremes(seed, d, extreme):
    probe, row = np.random.default_rng(seed).integers(-127, 128, (2, d))
    if extreme:
        probe[:], row[:] = 127, extreme
    coder = learn_coder(np.eye(2), 1, 0)._replace(narrowing=1.0, narrow_gain=1.0, narrow_slack=0.0)
    gallery, square = NarrowRows.of(np.pad(row, (0, -d % STRETCH))[None]), ((probe - row) ** 2).sum()
    ask = partial(_is_beyond, probe.astype(np.int16), coder, NarrowProbe.room_for(gallery), gallery)
    assert not ask(square + 0.5)
    assert square == 0 or ask(square - 0.5)


def test_exact_search_measures_few_images(faces):
    result = ChiSquareIndex().fit(faces.gallery, faces.labels).search(faces.probes)
    assert 1 <= result.n_distances.mean() < 12


@pytest.mark.parametrize("n_candidates", [1, 32, 1000])
def test_approximate_search_reranks_the_nearest_codes(faces, n_candidates):
    index = ChiSquareIndex(70).fit(faces.gallery, faces.labels).set_params(n_candidates=n_candidates)
    gallery, probes = (encode(frozen(X), index.stored_.coder)[0].view(np.int16) * 1.0 for X in faces[::2])
    listed = np.argsort(np.linalg.norm(probes[:, None] - gallery, axis=2), axis=1)[:, :n_candidates]
    expected = np.take_along_axis(chi2_distances(faces.probes, faces.gallery), listed, axis=1).min(axis=1)
    result = index.search(faces.probes)
    np.testing.assert_array_equal(result.distance, expected)
    assert result.n_distances.max() <= n_candidates


def test_added_images_and_people_are_found_exactly(faces, assert_same):
    X, names = faces.gallery, np.array([f"person {'x' * label}" for label in faces.labels])
    index = ChiSquareIndex().fit(X[:5], names[:5].tolist())
    index.add(X[5:6], names[5:6]).add(X[6:], names[6:])
    assert_same(index.kneighbors(faces.probes, 3)[:2], nearest(faces.probes, X, 3))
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
    assert len(index.remove([]).labels_) == len(index.stored_.book.coded().codes) == 120
