"""What every built-in detector must do."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from fewface.detectors.alignment import detect_and_align
from fewface.detectors.base import Detection
from fewface.detectors.catalog import builtin_detectors, load_detector
from fewface.detectors.face_search import detect_faces
from fewface.imaging.frames import COLOUR_CROP, GREY_CROP
from fewface.imaging.geometry import resize_image

from support import dlib_weights


@pytest.fixture(scope="module", params=[*builtin_detectors(), "dlib with another network"])
def detector(request):
    name, _, variant = request.param.partition(" ")
    fixture = {"dlib": "published_dlib_weights", "yunet": "sface_weights"}.get(name)
    weights = dlib_weights() if variant else fixture and request.getfixturevalue(fixture)
    return load_detector(name, Path(), weights)


@pytest.fixture
def similarity(detector, scene):
    def measure(photo, person):
        face, upright = (
            detect_and_align(each, "detect", detector) for each in (photo, scene((person, 240, 180, 1.5, 0)))
        )
        assert face.found
        return np.corrcoef(face.grey.ravel(), upright.grey.ravel())[0, 1]

    return measure


def test_detectors_are_listed_without_being_imported():
    code = "import sys, fewface.detectors.catalog as c; print(*c.builtin_detectors(), 'cv2' in sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "haar" in words
    assert words[-1] == "False"


def test_each_face_is_given_once_with_its_eyes(detector, scene):
    heads = (5, 70, 100, 1, 0), (1, 250, 190, 1.6, 0), (13, 415, 250, 1.1, 0)
    photo = scene(*heads)
    photo.flags.writeable = False
    faces = sorted(detect_faces(photo, detector, down_to=0), key=lambda face: face.box)
    for face, (_, x, y, scale, _) in zip(faces, heads, strict=True):
        assert isinstance(face, Detection)
        assert abs(face.centre - complex(x, y)) < 25 * scale
        assert 60 * scale < face.size < 120 * scale
        assert 0 < face.confidence <= 1
        left, right = face.eyes
        assert face.box[0] < left.real < face.centre.real < right.real < face.box[0] + face.box[2]
        assert face.box[1] < left.imag < face.centre.imag


@pytest.mark.parametrize(
    "place", [(120, 130, 1, 0), (300, 200, 2, 15), (240, 180, 1.5, -35), (400, 80, 0.5, 0)]
)
def test_the_crop_is_the_same_wherever_the_face_is(place, similarity, scene, request):
    # YuNet's landmarks vary by about 4% of the distance between the eyes, which is more than the others' do.
    assert similarity(scene((1, *place)), 1) > (0.75 if "yunet" in request.node.name else 0.85)


def test_a_large_photo_gives_the_same_crop(similarity, scene):
    assert similarity(scene((1, 1200, 500, 4, 0), shape=(1200, 1600)), 1) > 0.9


@pytest.mark.parametrize("shape", [(112, 92), (56, 46), (448, 368)])
def test_a_tight_crop_is_aligned_like_any_photo(shape, similarity, head):
    assert similarity(resize_image(head(1), shape), 1) > 0.85


def test_the_main_face_is_the_large_central_one(similarity, scene):
    photo = scene((5, 70, 100, 1, 0), (1, 250, 190, 1.6, 0), (13, 415, 250, 1.1, 0))
    assert similarity(photo, 1) > 0.9 > 0.7 > similarity(photo, 5)


@pytest.mark.parametrize("turn", [1, 2, 3])
def test_a_turned_photo_gives_the_same_crop_and_a_box_in_its_own_pixels(turn, detector, similarity, scene):
    photo, mark = scene((1, 130, 100, 1.2, 0), shape=(240, 320)), np.zeros((240, 320))
    (upright,) = detect_faces(photo, detector)
    mark[round(upright.centre.imag), round(upright.centre.real)] = 1
    (face,) = detect_faces(turned := np.rot90(photo, turn).copy(), detector)
    assert face.centre == pytest.approx(complex(*np.argwhere(np.rot90(mark, turn))[0, ::-1]), abs=1)
    assert similarity(turned, 1) > 0.9


def test_a_face_of_60_pixels_is_found_in_12_megapixels_beside_a_large_one(detector, scene):
    photo = scene((1, 1900, 1400, 9, 0), (5, 3500, 300, 60 / 90, 0), shape=(3000, 4000))
    large, small = detect_faces(photo, detector, down_to=0)
    assert abs(large.centre - (1900 + 1400j)) < 150
    assert abs(small.centre - (3500 + 300j)) < 15


def test_a_crowd_is_found_whole(detector, scene):
    heads = [(1 + n % 3 * 4, 60 + n % 6 * 110, 70 + n // 6 * 130, 0.8, 0) for n in range(12)]
    assert len(detect_faces(scene(*heads, shape=(280, 680)), detector, down_to=0)) == 12


def test_a_masked_face_is_found(detector, scene):
    if detector.scan_occluded is None:
        pytest.skip("this detector has no scan for occluded faces")
    photo = scene((1, 110, 110, 1.3, 0), shape=(220, 220))
    cv2.ellipse(photo, (110, 152), (48, 30), 0, 0, 360, (150, 190, 230), -1)
    (face,) = detect_faces(photo, detector)
    assert abs(face.eyes.mean() - (110 + 103j)) < 12


def test_threads_may_share_a_detector(detector, head):
    photos = [head(person) for person in range(1, 5)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(detector.scan_upright, photos)) == list(map(detector.scan_upright, photos))


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (32, 32), (112, 92), (240, 320)])
@pytest.mark.parametrize("levels", [1, 256], ids=["blank", "noise"])
def test_nothing_is_found_in_nothing(shape, levels, detector):
    grey = np.random.default_rng(0).integers(0, levels, (*shape, 1), dtype=np.uint8)
    face = detect_and_align(grey.repeat(3, axis=2), "detect", detector)
    assert (face.found, face.grey.shape, face.colour.shape) == (
        False,
        GREY_CROP.shape,
        (*COLOUR_CROP.shape, 3),
    )


def test_nothing_is_found_in_scenery(detector, scenery):
    temple, flower = load_sample_images().images
    # One Haar cascade alone sees a face in each of these.
    lures = (
        temple[191:404, 376:91:-1],
        flower[53:421, :277],
        flower[20:206, 116:302],
        flower[275:381, 189:379],
    )
    assert not any(detect_and_align(photo.copy(), "detect", detector).found for photo in (*scenery, *lures))
