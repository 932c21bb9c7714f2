"""Score normalization, where one enrolled photo and the impostors share a capture condition."""

import sys
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.config.starter import load_params_or_starter
from fewface.datasets.catalog import list_dataset
from fewface.datasets.content import read_record_images
from fewface.detectors.alignment import crop_face
from fewface.detectors.builtin.yunet import load
from fewface.gallery.enroll.method_selection import list_recognizers
from fewface.imaging.decode import read_image
from fewface.recognition.calibration import calibrate
from fewface.recognition.normalization import MatchStrength

from support import ROOT

sys.path.append(str(ROOT))
from benchmarks.conditions import DEVELOPMENT, apply_condition

CONDITIONS = [
    "blur",
    "low resolution",
    "darkness",
    "side light",
    "smile",
    "glasses",
    "mask",
    "scarf",
    "wire fence",
]


@cache
def people(data, cache_folder):
    """Return two photos each of 60 people of Faces94, with their detected faces."""
    listing = list_dataset("faces94", cache_folder, cache_folder)
    detector = load(data / "models/face_detection_yunet_2023mar.onnx", Path())
    groups = [list(records)[:6:5] for _, records in groupby(listing.records, lambda record: record.person)]
    photos = [
        [read_image(content) for _, content in read_record_images(listing, two)] for two in groups[25:85]
    ]
    return [[(rgb, detector.scan_upright(rgb)[0]) for rgb in two] for two in photos]


@cache
def method(name):
    return list_recognizers(load_params_or_starter(), name)[0]


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", ["robust-cnr", "onnx", "onnx-fusion"])
def test_impostors_are_rejected_and_the_others_identified(
    real_data, tmp_path_factory, monkeypatch, name, condition
):
    monkeypatch.setenv("FEWFACE_ONNX", str(real_data / "models/mobilefacenet-raw-pixels.onnx"))
    photos = people(real_data, tmp_path_factory.getbasetemp())

    def samples(shot, change=lambda rgb, eyes: rgb):
        chosen = (person[shot] for person in photos)
        grey, head, _ = zip(
            *(crop_face(apply_condition(change, rgb, f.eyes), "detect", f) for rgb, f in chosen), strict=True
        )
        return method(name).samples({"grey": np.stack(grey), "head": np.stack(head)})

    clean, later, degraded, rates = samples(0), samples(1), samples(0, DEVELOPMENT[condition]), []
    # The FPIR varies by up to 10 points between galleries, so a method that is quick enough gets many.
    for seed, size in enumerate((8, 20) * (20 if name == "onnx" else 2)):
        (first, *others), impostors = np.split(np.random.default_rng(seed).permutation(60), [size])
        gallery = np.concatenate([degraded[[first]], clean[others]])
        fitted = calibrate(method(name).fit(gallery, [f"{n:02}" for n in range(size)]), 0.05, uncropped=False)
        assert fitted.identify(gallery).tolist() == list(range(size))
        rates.append([np.mean(fitted.identify(rows) >= 0) for rows in (degraded[impostors], later[others])])
    fpir, tpir = np.mean(rates, axis=0)
    assert fpir <= 0.1
    assert tpir >= 0.95


@given(st.floats(-1, 1), st.floats(0, 5), st.floats(0, 1))
def test_a_condition_only_takes_evidence_away_and_takes_none_from_a_copy(similarity, condition, perfect):
    evidence = MatchStrength.of(similarity, condition, perfect, 0.1)
    assert 0 <= evidence.identity <= evidence.total + 1e-9
    for unchanged in (
        MatchStrength.of(perfect, condition, perfect, 0.1),
        MatchStrength.of(similarity, 0, perfect, 0.1),
    ):
        assert unchanged.identity == pytest.approx(unchanged.total)
