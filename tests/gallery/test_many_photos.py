"""Tests of `Gallery.identify_many`, and of the frames of a video."""

import io
import re

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from fewface import Gallery
from fewface.cli import main
from fewface.recognition.self_test import N_PEOPLE, self_test_photos

NAMES = ["Ada", "Bo", "Cy", "Di"]


@pytest.fixture(scope="module", params=["robust-cnr", "sface"])
def gallery(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "sface":
            patch.setenv("FEWFACE_SFACE", request.getfixturevalue("sface_weights"))
        gallery = Gallery()
        gallery.enroll(dict(zip(NAMES, self_test_photos(), strict=False)), method=request.param)
        yield gallery


@pytest.fixture
def probes(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    return self_test_photos()[N_PEOPLE:][:9]


def test_the_answers_are_those_of_identify_in_the_same_order(gallery, probes, tmp_path):
    for number, probe in enumerate(probes):
        Image.fromarray(probe).save(tmp_path / f"{number + 2}.png")
    expected = [gallery.identify(probe) for probe in probes]
    assert gallery.identify_many(probes) == expected
    assert gallery.identify_many(tmp_path) == [
        answer | {"image": str(tmp_path / f"{number + 2}.png")} for number, answer in enumerate(expected)
    ]
    assert [answer["label"] for answer in gallery.identify_many(probes[:4], closed_set=True)] == NAMES
    assert gallery.identify_many([]) == []


def test_a_generator_may_reuse_its_array(gallery, probes):
    def frames():
        frame = np.empty_like(probes[0])
        for frame[:] in probes:
            yield frame

    assert gallery.identify_many(frames()) == gallery.identify_many(probes)


def test_an_unreadable_photo_costs_only_its_own_answer(gallery, probes):
    answers = gallery.identify_many(
        [b"", probes[0], "gone.jpg", io.StringIO(), np.zeros((9, 9), np.uint8)], True
    )
    assert [answer["status"] for answer in answers] == [
        "unreadable",
        "named",
        "unreadable",
        "unreadable",
        "no face",
    ]
    assert answers[2]["image"] == "gone.jpg"


def test_a_large_array_gives_what_its_lossless_file_gives(gallery, probes):
    large, file = cv2.resize(probes[0], None, fx=12, fy=12), io.BytesIO()
    Image.fromarray(large).save(file, "BMP")
    assert gallery.identify(large) == gallery.identify(file)


def test_a_video_is_refused_with_a_recipe_that_works(gallery, probes, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gallery.save("friends.gallery")
    writer = cv2.VideoWriter("party.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, probes.shape[2:0:-1])
    for photo in self_test_photos()[: len(NAMES)]:
        writer.write(cv2.cvtColor(photo, cv2.COLOR_RGB2BGR))
    writer.release()
    with pytest.raises(ValueError, match="it is a video") as refusal:
        gallery.identify("party.mp4")
    page = CliRunner().invoke(main, re.search("`fewface (.+)`", str(refusal.value))[1].split()).output
    video, webcam = re.findall(r"```python.*?\n(.*?)```", page, re.DOTALL)
    open_video = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda source: open_video("party.mp4"))  # It plays the webcam.
    names = {}
    for recipe in (video, webcam):
        exec(recipe, names)
        assert re.findall("|".join(NAMES), capsys.readouterr().out) == NAMES
