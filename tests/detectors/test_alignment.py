import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.detectors.alignment import choose_crop, detect_and_align, looks_aligned
from fewface.detectors.base import Detection, Detector
from fewface.detectors.builtin.haar import HAAR
from fewface.imaging.frames import COLOUR_CROP, GREY_CROP
from fewface.imaging.geometry import resize_image, to_grey, warp_window

PEOPLE = range(1, 6)


def blind(rgb):
    return []


def padded(image, margin):
    return cv2.copyMakeBorder(image, margin, margin // 2, margin, margin, cv2.BORDER_REPLICATE)


@pytest.fixture
def heads(head):
    return [head(person) for person in PEOPLE]


@pytest.fixture
def tight_crops(heads):
    """Return faces that are cut from cheek to cheek."""
    return [
        resize_image(detect_and_align(image, "detect", HAAR).colour[48:142, 39:121], (96, 84))
        for image in heads
    ]


@pytest.mark.parametrize(
    ("change", "crop"),
    [
        (lambda image, n: image, "none"),
        (lambda image, n: resize_image(image, (32, 32)), "none"),
        (lambda image, n: padded(image, 20), "detect"),
        (lambda image, n: padded(image, 8 * n), "detect"),
        (lambda image, n: resize_image(image, (112 + n, 92)), "detect"),
        (lambda image, n: resize_image(image, (560, 460)), "detect"),
    ],
    ids=["heads", "thumbnails", "portraits", "uneven-margins", "uneven-sizes", "selfies"],
)
def test_a_sets_crop_is_chosen_by_its_faces_and_not_its_colour(change, crop, heads):
    grey = [change(image, n) for n, image in enumerate(heads)]
    tinted = [(image * (1, 0.8, 0.6)).astype(np.uint8) for image in grey]
    assert choose_crop(grey, HAAR).crop == choose_crop(tinted, HAAR).crop == crop


def test_a_portrait_has_the_same_crop_in_colour_and_grey(scene):
    colour = scene((1, 75, 95, 1.3, 5), shape=(190, 150))
    grey = np.dstack([to_grey(colour)] * 3)
    assert np.array_equal(
        detect_and_align(colour, "detect", HAAR).grey, detect_and_align(grey, "detect", HAAR).grey
    )


def test_two_photos_are_enough(tight_crops, scene):
    assert choose_crop(tight_crops[:2], HAAR).crop == "none"
    assert choose_crop([scene((person, 240, 180, 1.5, 0)) for person in (1, 2)], HAAR).crop == "detect"


def test_a_mixed_set_gets_the_crop_that_loses_fewest_photos(heads, tight_crops, scene):
    photo, black = scene((6, 240, 180, 1.5, 0)), np.zeros_like(tight_crops[0])
    assert choose_crop([*heads, photo], HAAR).crop == "detect"
    assert choose_crop([*tight_crops, black, black, photo], HAAR).crop == "none"


def test_crops_whose_faces_are_all_missed_are_told_from_scenery(tight_crops, scenery):
    assert choose_crop(tight_crops, Detector(blind)).crop == "none"
    for photos in scenery[:2], scenery:
        crop, why = choose_crop(photos, HAAR)
        assert crop == "detect"
        assert f"seen in 0 of {len(photos)} images" in why


def test_uncropped_grey_needs_no_search(head):
    face = detect_and_align(head(1), "none", Detector(lambda rgb: pytest.fail("searched")), colour=False)
    assert face.found
    assert np.array_equal(face.grey, resize_image(head(1)[..., 0], GREY_CROP.shape))


def test_uncropped_colour_is_aligned_on_a_credible_face_only(head):
    def colour(*faces):
        return detect_and_align(head(1), "none", Detector(lambda rgb: faces)).colour

    sure = Detection((10, 10, 30, 30), confidence=0.9)
    assert np.array_equal(colour(sure), COLOUR_CROP.align(head(1), *sure.eyes))
    assert np.array_equal(colour(sure._replace(confidence=0.2)), colour())
    assert not np.array_equal(colour(sure), colour())


def test_aligned_crops_are_told_from_uncropped_ones(heads, tight_crops, scene):
    photos = [scene((person, 240, 180, 1.5, 10)) for person in (1, 2)]
    assert looks_aligned(np.stack([detect_and_align(photo, "detect", HAAR).grey for photo in photos]))
    for images in heads, tight_crops:
        assert not looks_aligned(np.stack([resize_image(image[..., 0], GREY_CROP.shape) for image in images]))


@given(st.floats(0.3, 4), st.floats(-3, 3))
def test_a_window_shows_the_points_that_it_promises(scale, angle):
    y, x = np.mgrid[:100, :100].astype(np.float32)
    step = scale * np.exp(1j * angle)
    cut = warp_window(np.dstack([x, y]), 50 + 45j, step, (5, 7), anchor=2 + 1j)
    assert cut[4, 6] @ [1, 1j] == pytest.approx(50 + 45j + step * (4 + 3j), abs=0.05)
