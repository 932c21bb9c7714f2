import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.detectors.alignment import decide, frame, looks_aligned
from fewface.detectors.base import Detection, Detector
from fewface.detectors.builtin.haar import HAAR
from fewface.imaging.frames import COLOUR, GREY
from fewface.imaging.geometry import scaled, to_grey, window

PEOPLE = range(1, 6)


def blind(rgb):
    return []


def padded(image, margin):
    return cv2.copyMakeBorder(image, margin, margin // 2, margin, margin, cv2.BORDER_REPLICATE)


@pytest.fixture
def heads(head):
    return [head(person) for person in PEOPLE]


@pytest.fixture
def cheeks(heads):
    """Faces cut from cheek to cheek."""
    return [scaled(frame(image, "detect", HAAR).colour[48:142, 39:121], (96, 84)) for image in heads]


@pytest.mark.parametrize(
    ("change", "crop"),
    [
        (lambda image, n: image, "none"),
        (lambda image, n: scaled(image, (32, 32)), "none"),
        (lambda image, n: padded(image, 20), "detect"),
        (lambda image, n: padded(image, 8 * n), "detect"),
        (lambda image, n: scaled(image, (112 + n, 92)), "detect"),
        (lambda image, n: scaled(image, (560, 460)), "detect"),
    ],
    ids=["heads", "thumbnails", "portraits", "uneven-margins", "uneven-sizes", "selfies"],
)
def test_a_set_is_framed_by_its_faces_and_not_its_colour(change, crop, heads):
    grey = [change(image, n) for n, image in enumerate(heads)]
    tinted = [(image * (1, 0.8, 0.6)).astype(np.uint8) for image in grey]
    assert decide(grey, HAAR).crop == decide(tinted, HAAR).crop == crop


def test_a_portrait_has_the_same_crop_in_colour_and_grey(scene):
    colour = scene((1, 75, 95, 1.3, 5), shape=(190, 150))
    grey = np.dstack([to_grey(colour)] * 3)
    assert np.array_equal(frame(colour, "detect", HAAR).grey, frame(grey, "detect", HAAR).grey)


def test_two_photos_are_enough(cheeks, scene):
    assert decide(cheeks[:2], HAAR).crop == "none"
    assert decide([scene((person, 240, 180, 1.5, 0)) for person in (1, 2)], HAAR).crop == "detect"


def test_a_mixed_set_is_framed_so_as_to_lose_fewest_photos(heads, cheeks, scene):
    photo, black = scene((6, 240, 180, 1.5, 0)), np.zeros_like(cheeks[0])
    assert decide([*heads, photo], HAAR).crop == "detect"
    assert decide([*cheeks, black, black, photo], HAAR).crop == "none"


def test_crops_whose_faces_are_all_missed_are_told_from_scenery(cheeks, scenery):
    assert decide(cheeks, Detector(blind)).crop == "none"
    for photos in scenery[:2], scenery:
        crop, why = decide(photos, HAAR)
        assert crop == "detect"
        assert f"seen in 0 of {len(photos)} images" in why


def test_taken_whole_grey_needs_no_search(head):
    face = frame(head(1), "none", Detector(lambda rgb: pytest.fail("searched")), colour=False)
    assert face.found
    assert np.array_equal(face.grey, scaled(head(1)[..., 0], GREY.shape))


def test_taken_whole_colour_is_aligned_on_a_credible_face_only(head):
    def colour(*faces):
        return frame(head(1), "none", Detector(lambda rgb: faces)).colour

    sure = Detection((10, 10, 30, 30), confidence=0.9)
    assert np.array_equal(colour(sure), COLOUR.cut(head(1), *sure.eyes))
    assert np.array_equal(colour(sure._replace(confidence=0.2)), colour())
    assert not np.array_equal(colour(sure), colour())


def test_aligned_crops_are_told_from_whole_ones(heads, cheeks, scene):
    photos = [scene((person, 240, 180, 1.5, 10)) for person in (1, 2)]
    assert looks_aligned(np.stack([frame(photo, "detect", HAAR).grey for photo in photos]))
    for images in heads, cheeks:
        assert not looks_aligned(np.stack([scaled(image[..., 0], GREY.shape) for image in images]))


@given(st.floats(0.3, 4), st.floats(-3, 3))
def test_a_window_shows_the_points_that_it_promises(scale, angle):
    y, x = np.mgrid[:100, :100].astype(np.float32)
    step = scale * np.exp(1j * angle)
    cut = window(np.dstack([x, y]), 50 + 45j, step, (5, 7), anchor=2 + 1j)
    assert cut[4, 6] @ [1, 1j] == pytest.approx(50 + 45j + step * (4 + 3j), abs=0.05)
