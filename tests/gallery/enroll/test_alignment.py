"""A photo's sample depends on the photo and the gallery's settings, and not on the other photos."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fewface import Gallery
from fewface.gallery.storage.file import read_gallery
from fewface.imaging.occlusion import occlude
from fewface.recognition.cohort import portraits

from support import dlib_weights, save_model, write_code, write_params

SIZES = [(24, 28), (24, 28), (83, 103), (92, 112), (400, 480)]


def portrait(person, photo=0, face=True):
    """A head above a shirt that only this person wears."""
    page = np.full((300, 260, 3), 70, np.uint8)
    shirt = np.random.default_rng(person).integers(0, 256, (5, 8, 3), np.uint8)
    page[175:] = Image.fromarray(shirt).resize((260, 125))
    page[60:172, 84:176] = portraits()[photo, person]
    if not face:
        page[90:170, 92:168] = 150
    return page


@pytest.mark.parametrize(
    ("crop", "method"), [("none", "lbp"), ("none", "colour"), ("none", "fusion"), ("detect", "fusion")]
)
def test_an_enrolled_sample_equals_the_same_photos_probe_sample(empty, crop, method):
    if crop == "none":
        photos = [Image.fromarray(portraits()[0, n]).resize(size) for n, size in enumerate(SIZES)]
    else:  # The two large photos are decoded at half size, and one of them again for its small face.
        photos = [Image.fromarray(portrait(n)).resize((260 * k, 300 * k)) for n, k in enumerate((1, 2, 9))]
        photos.append(Image.new("RGB", (2600, 1200), (70, 70, 70)))
        photos[-1].paste(Image.fromarray(portrait(4)).resize((390, 450)), (1100, 400))
    for number, photo in enumerate(photos):
        photo.save(f"{number}.png")
    save_model(empty / "net.onnx", axes=(1, 3))
    write_code(empty, mine="def rows(faces): return faces[:, ::8, ::8] - 128.0")
    inputs = {
        "onnx": {"path": "net.onnx", "self_test": False},
        "features": {"function": "mine.py:rows", "colour": True},
    }
    methods = {
        "lbp": {"estimator": "fewface.LBPClassifier"},
        "net": {"estimator": "fewface.CosineClassifier", "input": "onnx"},
        "colour": {"estimator": "fewface.CosineClassifier", "input": "features"},
        "fusion": {"joins": ["net", "lbp"]},
    }
    people, gallery = {str(number): Path(f"{number}.png") for number in range(len(photos))}, Gallery()
    gallery.enroll(
        people, params=write_params(empty, inputs=inputs, methods=methods), method=method, crop=crop
    )
    gallery.save("g")

    stored = read_gallery(empty / "g")
    assert stored.names == list(people)
    for name, sample in zip(stored.names, stored.samples, strict=True):
        for all_faces in (False, True):
            images = stored.preprocessor.preprocess(people[name], stored.recognizer.views, all_faces).images
            assert stored.recognizer.samples(images)[0].tobytes() == sample.tobytes()
        assert gallery.identify(people[name])["label"] == name


@pytest.mark.parametrize("reopened", [False, True])
def test_a_first_tight_avatar_does_not_make_a_gallery_match_shirts(empty, reopened):
    gallery = Gallery()
    gallery.add("avatar", portraits()[0, 21])
    assert gallery.describe()["crop"] == "none"
    if reopened:
        gallery.save("g")
        gallery = Gallery.open("g")
    for person in range(5):
        gallery.add(str(person), portrait(person))
    assert [gallery.identify(portrait(person, 1, face=False))["label"] for person in range(5)] == [None] * 5
    assert [gallery.identify(portrait(person))["label"] for person in range(5)] == list("01234")
    assert gallery.identify(portraits()[0, 21])["label"] == "avatar"


def test_a_portrait_is_refused_by_crops_that_cannot_be_aligned_unless_the_user_insists():
    heads, gallery = {str(person): portraits()[0, person] for person in range(8)}, Gallery()
    gallery.enroll(heads, method="lbp")
    gallery.add("dark", portraits()[0, 8] * (np.arange(92) > 70)[:, None].astype(np.uint8))
    with pytest.raises(ValueError, match="shows more than a face"):
        gallery.add("new", portrait(9))
    gallery.enroll({"new": portrait(9)}, crop="none")
    assert (gallery.describe()["crop"], len(gallery.people)) == ("none", 10)


def test_heads_are_prepared_crops_to_a_face_models_detector_too(monkeypatch):
    monkeypatch.setenv("FEWFACE_DLIB", dlib_weights())
    gallery, rng = Gallery(), np.random.default_rng(0)
    gallery.enroll({str(person): portraits()[1, person] for person in range(20)}, method="dlib-fusion")
    covered = [occlude(head[..., 0], "scarf", 0.4, rng) for head in portraits()[3, :20]]
    labels = [gallery.identify(head, closed_set=True)["label"] for head in covered]
    assert sum(label == str(person) for person, label in enumerate(labels)) >= 17
