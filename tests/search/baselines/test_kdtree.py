"""The kd-tree against sorting all distances."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fewface import KDTreeClassifier, chi2_distances


@given(st.integers(0, 99), st.integers(1, 45), st.integers(1, 50))
def test_the_least_chi_square_among_the_nearest_roots_wins(seed, n_candidates, leaf_size):
    probes, gallery = np.split(np.random.default_rng(seed).random((50, 12), np.float32) ** 6, [10])
    ranks = cdist(np.sqrt(probes), np.sqrt(gallery)).argsort(axis=1).argsort(axis=1)
    expected = np.where(ranks < n_candidates, chi2_distances(probes, gallery), np.inf).argmin(axis=1)
    model = KDTreeClassifier(n_candidates, leaf_size).fit(np.vstack([gallery, gallery]), np.arange(80) // 2)
    np.testing.assert_array_equal(model.search(probes).index, expected)


def test_distances_are_counted_and_few_dimensions_save_most():
    probes, gallery = np.split(np.random.default_rng(0).random((505, 2)), [5])
    one_leaf, deep = (
        KDTreeClassifier(3, leaf_size).fit(gallery, np.arange(500) // 2).search(probes).n_distances
        for leaf_size in (500, 4)
    )
    assert one_leaf.tolist() == [500 + 3] * 5
    assert 3 + 3 <= deep.min() <= deep.max() < 100
