import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from fewface.imaging.duplicates import first_near_copy


@given(st.integers(0, 1000), st.integers(1, 60))
def test_the_tree_finds_the_copies_that_comparing_all_pairs_does(seed, n):
    rng = np.random.default_rng(seed)
    scenes = 100 + rng.choice([0.5, 40], (20, 1)) * rng.normal(size=(20, 256))
    noise = rng.choice([0.02, 0.15, 1.5], (n, 1)) * rng.normal(size=(n, 256))
    sketches, sizes = (
        (scenes[rng.integers(20, size=n)] + noise).astype(np.float32),
        rng.integers(2, size=(n, 1)),
    )

    apart = cdist(sketches, sketches) / 16 + np.diag(np.full(n, np.inf))
    close = apart < np.minimum(0.35, 0.03 * sketches.std(axis=1, keepdims=True))
    in_video = (~close & (apart < 3)).any(axis=1, keepdims=True)
    resized = (sizes != sizes.T) & (apart == apart.min(axis=1, keepdims=True))
    group = connected_components(close & (resized | ~in_video | (apart < 0.13)), directed=False)[1]
    expected = np.unique(group, return_index=True)[1][group]
    np.testing.assert_array_equal(first_near_copy(np.arange(n), sketches, sizes), expected)
