import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewface import ChiSquareIndex, chi2_distances
from fewface.errors import InputError
from fewface.kernels.jit import frozen
from fewface.search.codes import encode, learn_coder

KINDS = {
    "even": lambda rng, shape: rng.random(shape),
    "counts with ties": lambda rng, shape: rng.poisson(0.5, shape),
    "heavy tails": lambda rng, shape: rng.lognormal(0, 3, shape),
    "all or nothing": lambda rng, shape: np.broadcast_to(rng.integers(2, size=(shape[0], 1)), shape) * 255,
    "near copies": lambda rng, shape: rng.random(shape[1]) + 1e-4 * rng.random(shape),
    "black": lambda rng, shape: np.zeros(shape),
}
shapes = st.tuples(st.sampled_from([1, 2, 17, 150]), st.sampled_from([1, 2, 33, 200]))


def nearest(probes, gallery, k):
    distances = chi2_distances(probes, gallery)
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return order, np.take_along_axis(distances, order, axis=1)


@settings(max_examples=100)
@given(st.sampled_from(list(KINDS)), shapes, st.sampled_from([1, 20, 256]), st.sampled_from([1, 5]))
def test_exact_search_gives_the_neighbours_of_brute_force(assert_same, kind, shape, n_components, k):
    (n, d), rng = shape, np.random.default_rng(0)
    X, probes = np.split(KINDS[kind](rng, (n + 27, d)), [n])
    probes = np.vstack([probes, X[:2], 100 * rng.random((2, d))])
    index = ChiSquareIndex(n_components).fit(X, np.arange(n))
    assert_same(index.kneighbors(probes, min(k, n))[:2], nearest(probes, X, k))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [3, 5000])
def test_codes_bound_chi2_from_below_and_do_not_overflow(kind, d):
    X = frozen(KINDS[kind](np.random.default_rng(1), (40, d)))
    coder = learn_coder(X, 256, random_state=0)
    codes = encode(X, coder).view(np.int16).astype(float)
    apart = np.linalg.norm(codes[:, None] - codes, axis=2)
    assert (apart <= coder.gain * np.sqrt(chi2_distances(X, X)) + coder.slack).all()
    assert np.linalg.norm(codes, axis=1).max() < 2**14


def test_exact_search_measures_few_images(faces):
    result = ChiSquareIndex().fit(faces.gallery, faces.labels).search(faces.probes)
    assert 1 <= result.n_distances.mean() < 12


@pytest.mark.parametrize("n_candidates", [1, 3, 1000])
def test_approximate_search_reranks_the_nearest_codes(faces, n_candidates):
    index = ChiSquareIndex(70).fit(faces.gallery, faces.labels).set_params(n_candidates=n_candidates)
    gallery, probes = (encode(frozen(X), index.coder_).view(np.int16) * 1.0 for X in faces[::2])
    listed = np.argsort(np.linalg.norm(probes[:, None] - gallery, axis=2), axis=1)[:, :n_candidates]
    expected = np.take_along_axis(chi2_distances(faces.probes, faces.gallery), listed, axis=1).min(axis=1)
    result = index.search(faces.probes)
    np.testing.assert_array_equal(result.distance, expected)
    assert result.n_distances.max() <= n_candidates


def test_added_images_and_people_are_found_exactly(faces, assert_same):
    X, names = faces.gallery, np.array([f"person {'x' * label}" for label in faces.labels])
    index = ChiSquareIndex().fit(X[:5], names[:5].tolist())
    coder = index.coder_
    index.add(X[5:6], names[5:6]).add(X[6:], names[6:])
    assert index.coder_ is coder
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
    assert len(index.labels_) == len(index.book_.codes) == 120
