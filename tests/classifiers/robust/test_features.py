import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from fewface.classifiers.robust.features import SIDE, gradient_maps, to_frame

FACE = to_frame(128 + 150 * gaussian_filter(np.random.default_rng(0).normal(size=(SIDE, SIDE)), 1))


def cosines(a, b, light_invariant):
    pairs = zip(gradient_maps(a, light_invariant), gradient_maps(b, light_invariant), strict=True)
    return np.array([np.vdot(p, q) / np.linalg.norm(p) / np.linalg.norm(q) for p, q in pairs])


@given(st.integers(1, 200), st.integers(1, 200), st.booleans())
def test_any_size_and_any_grey_levels_give_finite_maps(height, width, light_invariant):
    image = np.random.default_rng(height).choice([-9, 0, 255, 1e300], (height, width))
    maps = gradient_maps(to_frame(image), light_invariant)
    assert [(part.shape, part.dtype) for part in maps] == [((32, 32, 4), "float32"), ((64, 64, 2), "float32")]
    assert all(np.isfinite(part).all() for part in maps)


def test_shrinking_averages_without_rounding_even_if_the_other_axis_grows():
    stripes = np.tile([[0], [0], [0], [1]], (SIDE, 10))
    np.testing.assert_allclose(to_frame(stripes), 0.25, atol=1e-6)


def test_a_shadow_changes_only_plain_gradients():
    light = gaussian_filter(np.where(np.arange(SIDE) < 30, 0.1, 1), 3)
    shadowed = to_frame(FACE * light)
    assert cosines(FACE, shadowed, light_invariant=True).min() > 0.95
    assert cosines(FACE, shadowed, light_invariant=False).max() < 0.85


def test_smooth_shading_alone_leaves_nothing():
    ramp = to_frame(np.tile(np.geomspace(20, 250, SIDE), (SIDE, 1)))
    assert np.abs(gradient_maps(ramp, light_invariant=True)[1][:, 12:-12]).max() < 0.01


def test_the_doubled_angle_ignores_which_side_of_an_edge_is_dark():
    coarse, negative = (gradient_maps(frame, light_invariant=False)[0] for frame in (FACE, 255 - FACE))
    np.testing.assert_allclose(negative, coarse * [-1, -1, 1, 1], atol=1e-3)
