import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import additive_chi2_kernel, cosine_distances

from fewface import chi2_distances
from fewface.errors import InputError
from fewface.search.clusters import cluster_gallery
from fewface.search.matrix import gallery_distances


@given(st.integers(1, 9), st.integers(1, 14), st.integers(1, 70), st.sampled_from([1e-5, 1, 255, 1e12]))
def test_chi2_is_scikit_learns_kernel_divided_by_the_number_of_features(m, n, d, scale):
    rng = np.random.default_rng(m * n * d)
    A, B = (np.float32(rng.uniform(0.1, 1, (k, d)) * (rng.random((k, d)) > 0.4) * scale) for k in (m, n))
    expected = -additive_chi2_kernel(A.astype(float), B.astype(float)) / d
    np.testing.assert_allclose(chi2_distances(A, B), expected, rtol=1e-5)


def test_chi2_of_a_pair_does_not_depend_on_its_place_in_a_block():
    A, B = np.split(np.random.default_rng(0).random((40, 4100)), [3])
    alone = [[chi2_distances([a], [b]).item() for b in B] for a in A]
    np.testing.assert_array_equal(chi2_distances(A, B), alone)


def test_copies_and_empty_histograms_are_at_zero(faces):
    rows = np.vstack([faces.gallery[:5], np.zeros(75)])
    assert not chi2_distances(rows, rows).diagonal().any()


@pytest.mark.parametrize(
    ("A", "message"),
    [
        ([[1, -1]], "cosine"),
        ([[1, np.nan]], "NaN"),
        ([[1, np.inf]], "infinity"),
        ([[1, 1e20]], "Multiply"),
        ([[0, 1e-20]], "Multiply"),
        ([[1, 2, 3]], "3 features"),
        ([1, 2], "2-D"),
    ],
)
def test_bad_rows_are_explained(A, message):
    with pytest.raises(InputError, match=message):
        chi2_distances(A, [[1, 2]])


def test_matrix_holds_every_pair(make_faces):
    X = make_faces(photos_per_person=10).gallery
    np.testing.assert_array_equal(gallery_distances(X), chi2_distances(X, X))
    signed = np.vstack([X - 1, np.zeros(75)])
    np.testing.assert_allclose(gallery_distances(signed, "cosine"), cosine_distances(signed), atol=1e-6)


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="ChiSquareIndex"):
        gallery_distances(np.broadcast_to(1.0, (10**7, 4096)))


def test_a_misspelt_metric_is_refused():
    with pytest.raises(InputError, match="Did you mean 'cosine'"):
        gallery_distances(np.ones((2, 2)), "cosin")


@pytest.mark.parametrize("n_clusters", [3, 5, 100])
def test_clusters_never_outnumber_distinct_rows(n_clusters):
    clusters = cluster_gallery(np.repeat(np.eye(3), 4, axis=0), n_clusters).reshape(3, 4)
    assert sorted(clusters[:, 0]) == [0, 1, 2]
    assert (clusters == clusters[:, :1]).all()
