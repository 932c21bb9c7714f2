from dataclasses import replace

import numpy as np
import pytest

from fewface.datasets.content import read_record_images
from fewface.detectors.alignment import detect_and_align
from fewface.detectors.builtin.haar import HAAR
from fewface.detectors.user_function import detector_from_function
from fewface.errors import InputError
from fewface.imaging.decode import read_image, read_photo
from fewface.imaging.frames import GREY_CROP
from fewface.imaging.geometry import resize_image
from fewface.recognition.preprocessing import photo
from fewface.recognition.preprocessing.dataset import load_faces


@pytest.fixture
def photos(write, tmp_path):
    return write(tmp_path / "photos", ["a/1.png", "a/2.png", "b/1.png"])


@pytest.fixture
def load(listed, tmp_path):
    return lambda source, crop="none", **options: load_faces(
        listed(source), crop, tmp_path / "crops", **options
    )


@pytest.fixture
def decoded(monkeypatch):
    """Return the list of the file contents that have been decoded so far."""
    seen = []
    monkeypatch.setattr(photo, "read_photo", lambda *given: seen.append(given[0]) or read_photo(*given))
    return seen


def test_only_new_photos_are_decoded_for_grey_and_colour_alike(photos, load, decoded, write, picture):
    first = load(photos, "detect")
    decoded.clear()
    write(photos, ["b/2.png"])
    grey, colour = load(photos, "detect"), load(photos, "detect", view="head")
    assert decoded == [picture("b/2.png")]
    assert np.array_equal(grey.images[:3], first.images)
    alone = detect_and_align(read_image(photos / "b/2.png"), "detect", HAAR)
    assert np.array_equal(grey.images[3], alone.grey)
    assert np.array_equal(colour.images[3], alone.colour)


def test_a_photo_is_searched_once_whatever_is_asked_of_it(photos, load, decoded, write, listed, tmp_path):
    searched = []
    detector = detector_from_function("mine", lambda rgb: searched.append(rgb) or [(5, 5, 10, 10)])
    first = load(photos, "auto", detector=detector)
    write(photos, ["b/2.png"])
    later = [
        load(photos, crop, view=view, detector=detector)
        for crop in ("auto", "detect")
        for view in ("grey", "head")
    ]
    assert len(searched) == len(decoded) == 4
    assert {each.crop for each in later} == {"detect"}
    assert "4 of 4 images" in later[0].why == later[1].why
    assert (first.finding_seconds > 0).all()
    assert np.array_equal(later[0].finding_seconds[:3], first.finding_seconds)
    cached = {file.name.split(".")[0] for file in (tmp_path / "crops").rglob("*") if file.is_file()}
    assert cached == {record.sha256 for record in listed(photos).records}


def test_a_set_found_to_be_prepared_is_as_if_the_user_had_said_so(photos, load):
    filling = detector_from_function("mine", lambda rgb: [(-5, -5, 36, 36)])
    for view in "grey", "colour", "head":
        chosen = load(photos, "auto", view=view, detector=filling)
        explicit = load(photos, "none", view=view, detector=filling)
        assert chosen.crop == "none"
        assert np.array_equal(chosen.images, explicit.images)
        assert chosen.finding_seconds.any() == explicit.finding_seconds.any() == (view == "head")


@pytest.mark.parametrize("kept", [0, 3, 500, -1])
def test_a_truncated_cache_file_is_made_again(kept, photos, load, decoded, tmp_path):
    first = load(photos)
    file = next((tmp_path / "crops").rglob("*.npz"))
    file.write_bytes(file.read_bytes()[:kept])
    assert np.array_equal(load(photos).images, first.images)
    assert len(decoded) == 4


def test_mixed_sizes_become_the_commonest_and_large_ones_are_bounded(photos, load, write, picture):
    write(photos, {"b/2.png": picture("big", size=(800, 1000))})
    assert load(photos).images.shape == (4, 30, 24)
    write(photos, {f"c/{i}.png": picture(f"{i}", size=(800, 1000)) for i in range(3)})
    assert load(photos).images.shape == (7, 256, 205)


def test_a_photo_without_a_face_keeps_its_row(photos, load, write, picture):
    write(photos, {"b/2.png": picture("landscape", size=(300, 200))})
    detected = load(photos, "detect")
    assert not detected.found[3]
    assert np.array_equal(
        detected.images[3], resize_image(read_image(photos / "b/2.png")[..., 0], GREY_CROP.shape)
    )
    assert load(photos).found.all()


def test_all_unreadable_files_are_named_in_one_error(photos, load, write, picture):
    bad = {
        "a/cut.jpg": picture("x", "JPEG")[:-40],
        "a/empty.png": b"",
        "b/empty.png": b"",
        "b/text.gif": b"hi",
    }
    with pytest.raises(InputError, match="4 files") as error:
        load(write(photos, bad))
    assert [line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]] == list(bad)


def test_a_file_that_changed_after_listing_is_an_error(photos, listed, write, picture, tmp_path):
    listing = listed(photos)
    write(photos, {"a/2.png": picture("other")})
    (photos / "b/1.png").unlink()
    with pytest.raises(InputError, match=r"listed: a/2\.png; b/1\.png"):
        load_faces(listing, "none", tmp_path)


def test_copies_are_one_picture_whatever_their_file(load, write, picture, tmp_path):
    size = (240, 300)
    files = {
        "a/1.png": picture("one", size=size),
        "a/2.png": picture("two", size=size),
        "b/1.bmp": picture("one", "BMP", size),
        "b/2.jpg": picture("two", "JPEG", size, quality=80),
        "b/3.png": picture("one", size=(160, 200)),
        "b/4.png": picture("three", size=size),
    }
    assert load(write(tmp_path / "photos", files)).picture.tolist() == [0, 1, 0, 1, 0, 5]


def test_threads_change_nothing(photos, listed, monkeypatch, tmp_path):
    results = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(load_faces(listed(photos), "detect", tmp_path / threads)[:-2])
    assert all(map(np.array_equal, *results))


@pytest.fixture
def real(listed, real_data, monkeypatch):
    """Return a function that lists a slice of a real dataset."""
    monkeypatch.setenv("FEWFACE_DATA", str(real_data))
    return lambda name, rows: replace(listing := listed(name), records=listing.records[rows])


def test_video_frames_are_not_taken_for_copies(real, load, write, tmp_path):
    listing = real("faces94", slice(400))
    files = {record.name: content for record, content in read_record_images(listing, listing.records)}
    assert load(write(tmp_path / "photos", files)).picture.tolist() == list(range(400))


@pytest.mark.parametrize(("name", "step"), [("orl", 21), ("yaleb", 61)])
def test_tight_crops_stay_as_they_are_even_in_the_dark(name, step, real, tmp_path):
    listing = real(name, slice(None, None, step))
    detected, plain = (load_faces(listing, crop, tmp_path) for crop in ("auto", "none"))
    assert detected.found.all()
    assert np.array_equal(detected.images, plain.images)


def test_lfw_faces_are_found(real, tmp_path):
    loaded = load_faces(real("lfw", slice(None, None, 9)), "auto", tmp_path)
    assert loaded.crop == "detect"
    assert loaded.found.mean() >= 0.99
