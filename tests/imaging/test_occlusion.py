import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.errors import InputError
from fewface.imaging.occlusion import occlude

KINDS = ["sunglasses", "scarf", "block"]


def occluded_pixels(shape, kind, fraction, seed=0):
    """Return the mask of the occluded pixels, which come out the same on a black and a white image."""
    black, white = (
        occlude(np.full(shape, level, dtype=np.uint8), kind, fraction, np.random.default_rng(seed))
        for level in (0, 255)
    )
    return black == white


@pytest.mark.parametrize("kind", KINDS)
@given(shape=st.tuples(st.integers(1, 60), st.integers(1, 60)), fraction=st.floats(0, 1))
def test_the_area_is_right_to_half_a_line(kind, shape, fraction):
    assert occluded_pixels(shape, kind, fraction).sum() == pytest.approx(
        fraction * np.prod(shape), abs=max(shape) / 2 + 0.5
    )


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_and_everything(kind):
    assert not occluded_pixels((30, 21), kind, 0).any()
    assert occluded_pixels((30, 21), kind, 1).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_decides_and_the_input_is_kept(kind):
    image = np.full((32, 32), 128, dtype=np.uint8)
    first, again, other = (occlude(image, kind, 0.3, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert first.dtype == np.uint8
    assert (first == again).all()
    assert (first != other).any()
    assert (image == 128).all()


def test_a_scarf_is_the_lower_part_and_textured():
    assert occluded_pixels((50, 40), "scarf", 0.4).mean(axis=1).tolist() == [0] * 30 + [1] * 20
    assert occlude(np.zeros((50, 40), dtype=np.uint8), "scarf", 0.4, np.random.default_rng(0))[30:].std() > 30


def test_sunglasses_are_dark_and_hide_the_eyes_but_not_the_mouth():
    face = occlude(np.full((100, 100), 255, dtype=np.uint8), "sunglasses", 0.25, np.random.default_rng(0))
    assert face[[28, 28, 45, 45], [28, 72, 28, 72]].max() < 40
    assert face[60:].min() == face[45, 50] == 255


def test_sunglasses_follow_the_eye_level():
    face = occlude(np.full((100, 100), 255, dtype=np.uint8), "sunglasses", 0.1, np.random.default_rng(0), 0.2)
    assert np.nonzero(face < 255)[0].mean() == pytest.approx(20, abs=2)


def test_a_block_is_a_square_that_moves():
    places = [np.argwhere(occluded_pixels((40, 40), "block", 0.25, seed)) for seed in range(5)]
    assert all(len(pixels) == 400 and np.ptp(pixels, axis=0).tolist() == [19, 19] for pixels in places)
    assert len({tuple(pixels[0]) for pixels in places}) == 5


@pytest.mark.parametrize(
    ("shape", "kind", "fraction", "message"),
    [((4, 4), "scraf", 0.1, "mean 'scarf'"), ((4, 4), "scarf", 40, "0.4"), ((4, 4, 3), "scarf", 0.1, "grey")],
)
def test_bad_input_is_refused(shape, kind, fraction, message):
    with pytest.raises(InputError, match=message):
        occluded_pixels(shape, kind, fraction)
