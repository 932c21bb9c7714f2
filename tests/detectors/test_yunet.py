"""Tests of what YuNet's scans find beyond the contract of every detector, and of what they cost."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from fewface.detectors.catalog import load_detector
from fewface.detectors.face_search import detect_faces
from fewface.features.base import INPUTS
from fewface.imaging.frames import COLOUR_CROP
from fewface.imaging.geometry import resize_image
from fewface.models.yunet import YuNet
from fewface.recognition.cohort import cohort_faces


@pytest.fixture(scope="module")
def yunet(sface_weights):
    return load_detector("yunet", Path(), sface_weights)


@pytest.fixture
def scanned(monkeypatch):
    """Return a list that receives the height and width of each image that YuNet is run on."""
    shapes, detect = [], YuNet.detect
    monkeypatch.setattr(
        YuNet, "detect", lambda self, rgb, score: shapes.append(rgb.shape[:2]) or detect(self, rgb, score)
    )
    return shapes


@pytest.mark.parametrize("top", [40, 690, 830, 2850])  # Two lie where the strips of the scan meet.
def test_a_face_of_60_pixels_is_found_in_12_megapixels(top, yunet, head):
    photo = resize_image(load_sample_images().images[0], (3000, 4000))
    photo[top : top + 80, 2000:2066] = resize_image(head(7), (80, 66))
    (face,) = detect_faces(photo, yunet, down_to=0)
    assert abs(face.centre - complex(2033, top + 44)) < 10


@pytest.mark.parametrize("width", [640, 1280, 2000])
def test_the_full_search_finds_a_small_face_beside_a_large_one(width, yunet, scene):
    photo = scene((1, width / 2, 240, 3, 0), (5, 60, 60, 0.35, 0), shape=(480, width))
    assert [round(face.centre.real / 20) for face in detect_faces(photo, yunet, down_to=0)] == [width / 40, 3]


def test_a_clear_face_takes_one_small_scan_and_one_closer_look(yunet, scene, scanned):
    assert len(detect_faces(scene((1, 640, 360, 4, 0), shape=(720, 1280)), yunet)) == 1
    assert scanned == [(180, 320), (128, 128)]


def test_a_blob_of_a_few_pixels_is_no_face(yunet, scene):
    assert not detect_faces(scene((1, 100, 100, 0.13, 0), shape=(200, 200)), yunet)


def test_sface_aligns_again_only_what_another_detector_has_aligned(sface_weights, scanned):
    spec, heads = INPUTS.build({"kind": "sface", "weights": sface_weights}), cohort_faces("head", n_faces=8)
    shifted = np.stack(
        [COLOUR_CROP.align(head, COLOUR_CROP.left + 9 + 12j, COLOUR_CROP.right + 9) for head in heads]
    )
    similarity = {}
    for detector in ("yunet", "haar"):
        extract = (spec.extractor_for_aligned if spec.reuses_alignment_of(detector) else spec.extractor)(
            Path()
        )
        similarity[detector] = np.sum(extract(heads) * extract(shifted), axis=1).mean()
        assert bool(scanned) == (detector == "haar")
    assert similarity["haar"] > 0.8 > 0.6 > similarity["yunet"]
