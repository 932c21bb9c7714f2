import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.detectors.alignment import detect_and_align
from fewface.detectors.base import Detection
from fewface.detectors.catalog import load_detector
from fewface.detectors.user_function import detector_from_function
from fewface.errors import InputError
from fewface.imaging.frames import GREY_CROP

PHOTO = np.zeros((100, 120, 3), dtype=np.uint8)
BOX, EYES = (10, 20, 50, 60), [(25, 40), (45, 40)]


def returning(value):
    return detector_from_function("mine.py:find", lambda rgb: value)


@pytest.mark.parametrize(
    ("value", "faces"),
    [
        ((), []),
        (None, []),
        (np.array([BOX], dtype=np.int32), [Detection(BOX)]),
        (iter([list(BOX)]), [Detection(BOX)]),
        ([Detection(BOX, EYES)], [Detection(BOX, EYES)]),
        ([{"box": BOX, "landmarks": np.array(EYES), "confidence": 0.5}], [Detection(BOX, EYES, 0.5)]),
    ],
)
def test_faces_may_come_in_any_usual_form(value, faces):
    assert returning(value).scan_upright(PHOTO) == faces


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (3, "not a list"),
        (np.array(3), "not a list"),
        ({"box": BOX}, "not a list"),
        (BOX, "four finite numbers"),
        ([(1, 2, np.nan, 4)], "four finite numbers"),
        ([(0.1, 0.1, 0.5, 0.5)], "under 2 pixels"),
        ([(500, 0, 20, 20)], "outside the photo"),
        ([(0, 0, 1e9, 1e9)], "outside the photo"),
        ([{"bbox": BOX}], "keys 'bbox'"),
        ([{"box": BOX, "confidence": 97}], "0 to 1"),
        ([{"box": BOX, "landmarks": [1, 2, 3, 4]}], "points"),
        ([{"box": BOX, "landmarks": EYES[:1]}], "two eyes"),
        ([{"box": BOX, "landmarks": EYES[:1] * 2}], "two eyes"),
        ([{"box": BOX, "landmarks": EYES[::-1]}], "picture's left"),
    ],
)
def test_a_wrong_answer_names_the_detector_and_the_cause(value, cause):
    with pytest.raises(InputError, match=rf"mine\.py:find returned .* but .*{cause}"):
        returning(value).scan_upright(PHOTO)


@given(st.lists(st.tuples(*[st.floats(-50, 500) | st.floats()] * 4), max_size=2))
def test_any_boxes_give_a_crop_or_a_message(boxes):
    try:
        face = detect_and_align(PHOTO, "detect", returning(boxes))
    except InputError as error:
        assert "a box" in str(error)
    else:
        assert (face.found, face.grey.shape) == (bool(boxes), GREY_CROP.shape)


@pytest.mark.parametrize("function", [lambda rgb: 1 / 0, lambda rgb: sys.exit(), lambda: []])
def test_a_failure_is_a_message(function):
    with pytest.raises(InputError, match=r"mine failed: (ZeroDivisionError|SystemExit|TypeError)"):
        detector_from_function("mine", function).scan_upright(PHOTO)


def test_calls_never_overlap_and_cannot_change_the_photo():
    inside, most = [], []

    def function(rgb):
        inside.append(rgb.fill(9))
        time.sleep(0.01)
        most.append(len(inside))
        inside.pop()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(detector_from_function("mine", function).scan_upright, [PHOTO] * 4))
    assert most == [1] * 4
    assert not PHOTO.any()


@pytest.mark.parametrize("box", [(200, 150, 90, 90), (209, 139, 72, 112)], ids=["square", "tall"])
def test_without_eyes_a_face_is_aligned_by_its_box(box):
    photo = np.zeros((360, 480, 3), dtype=np.uint8)
    photo[185:189, 227:231] = photo[185:189, 259:263] = 255  # where a face in the box has its eyes
    grey = detect_and_align(photo, "detect", returning([box])).grey
    assert [grey[round(eye.imag), round(eye.real)] for eye in (GREY_CROP.left, GREY_CROP.right)] == [255, 255]


def test_a_detector_is_loaded_by_file_or_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "own_finder.py").write_text(f"SIZE = 3\ndef find(rgb):\n    return [{BOX}]\n")
    assert load_detector("own_finder.py:find", tmp_path).scan_upright(PHOTO) == [Detection(BOX)]
    for name, message in {"own_finder.py:SIZE": "must be a function", "hair": "Did you mean 'haar'"}.items():
        with pytest.raises(InputError, match=message):
            load_detector(name, tmp_path)
