import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.datasets.builtin.orl_sample import ORL_SAMPLE
from fewface.detectors.framing import frame
from fewface.detectors.haar import detect
from fewface.imaging.decode import read_image
from fewface.imaging.frames import COLOUR, GREY
from fewface.imaging.geometry import scaled, window


def head(person):
    ((_, content),) = ORL_SAMPLE.read(ORL_SAMPLE.installed(), [f"s{person}/1.pgm"])
    return read_image(content)


def scene(*heads, shape=(360, 480)):
    """A blue photo with heads, each (person, x, y, scale, tilt)."""
    photo = np.full((*shape, 3), (60, 80, 120), dtype=np.uint8)
    for person, x, y, scale, tilt in heads:
        matrix = cv2.getRotationMatrix2D((46, 56), tilt, scale)
        matrix[:, 2] += (x - 46, y - 56)
        cv2.warpAffine(head(person), matrix, shape[::-1], photo, borderMode=cv2.BORDER_TRANSPARENT)
    return photo


def likeness(photo, person):
    face = frame(photo, "detect", detect)
    assert face.found
    upright = frame(scene((person, 240, 180, 1.5, 0)), "detect", detect)
    return np.corrcoef(face.grey.ravel(), upright.grey.ravel())[0, 1]


@pytest.mark.parametrize(
    "place", [(120, 130, 1, 0), (300, 200, 2, 15), (240, 180, 1.5, -35), (400, 80, 0.5, 0)]
)
def test_the_crop_is_the_same_wherever_the_face_is(place):
    assert likeness(scene((1, *place)), 1) > 0.85


def test_a_large_photo_gives_the_same_crop():
    assert likeness(scene((1, 1200, 500, 4, 0), shape=(1200, 1600)), 1) > 0.9


def test_the_main_face_is_the_large_central_one():
    photo = scene((5, 70, 100, 1, 0), (1, 250, 190, 1.6, 0), (13, 415, 250, 1.1, 0))
    assert likeness(photo, 1) > 0.9 > 0.7 > likeness(photo, 5)


@pytest.mark.parametrize("shape", [(112, 92), (32, 32), (448, 368)])
def test_a_tight_crop_keeps_its_framing_at_any_size(shape):
    image = scaled(head(3), shape)
    face = frame(image, "none", detect)
    assert face.found
    assert np.array_equal(face.grey, scaled(image[..., 0], GREY.shape))


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (32, 32), (112, 92), (240, 320)])
@pytest.mark.parametrize("levels", [1, 256], ids=["blank", "noise"])
def test_nothing_is_found_in_nothing(shape, levels):
    grey = np.random.default_rng(0).integers(0, levels, (*shape, 1), dtype=np.uint8)
    face = frame(grey.repeat(3, axis=2), "detect", detect)
    assert (face.found, face.grey.shape, face.colour.shape) == (False, GREY.shape, (*COLOUR.shape, 3))


@given(st.floats(0.3, 4), st.floats(-3, 3))
def test_a_window_shows_the_points_that_it_promises(scale, angle):
    y, x = np.mgrid[:100, :100].astype(np.float32)
    step = scale * np.exp(1j * angle)
    cut = window(np.dstack([x, y]), 50 + 45j, step, (5, 7), anchor=2 + 1j)
    assert cut[4, 6] @ [1, 1j] == pytest.approx(50 + 45j + step * (4 + 3j), abs=0.05)
