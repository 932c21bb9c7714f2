"""The self-test of a face model on `orl-sample`. Its files can be intact and still fail on a machine."""

from pathlib import Path

import numpy as np

from fewface.detectors.alignment import detect_and_align
from fewface.detectors.catalog import load_detector
from fewface.errors import InputError, reraise_as_input_error
from fewface.features.base import INPUTS
from fewface.models.catalog import FaceModel
from fewface.models.locations import SelfTestResult, model_cache_folder
from fewface.recognition.cohort import portraits

N_PEOPLE = 30  # The number of ORL's people that the test uses.
_PASS_SHARE = 0.9  # The share of faces that must be detected, and of people that must be identified.
_MARGIN = 40  # The pixels of background around each head, which make it a photo for the detector.
_BACKGROUND_RGB = (70, 90, 130)


def self_test_photos() -> np.ndarray:
    """Return RGB photos (2 * N_PEOPLE, height, width, 3): one of each person, and then a second of each."""
    heads = np.concatenate(portraits()[:2, :N_PEOPLE])
    n_photos, height, width, _ = heads.shape
    photos = np.full((n_photos, height + 2 * _MARGIN, width + 2 * _MARGIN, 3), _BACKGROUND_RGB, np.uint8)
    photos[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = heads
    return photos


def run_self_test(model: FaceModel) -> SelfTestResult:
    """Return whether a model's downloaded files detect faces, and identify people from one photo each."""
    weights = str(model_cache_folder(model))
    try:
        with reraise_as_input_error(model.name):
            detector = load_detector(model.detector, Path(), weights)
            faces = [detect_and_align(photo, "detect", detector) for photo in self_test_photos()]
            extract = INPUTS.build({"kind": model.name, "weights": weights}).extractor(Path())
            gallery, probes = np.split(extract(np.stack([face.colour for face in faces])), 2)
    except InputError as error:
        return SelfTestResult(False, " ".join(str(error).split()))
    n_detected = sum(face.found for face in faces)
    n_correct = np.sum((probes @ gallery.T).argmax(axis=1) == np.arange(N_PEOPLE))
    return SelfTestResult(
        bool(n_detected >= _PASS_SHARE * len(faces) and n_correct >= _PASS_SHARE * N_PEOPLE),
        f"On orl-sample it found {n_detected} of {len(faces)} faces, "
        f"and identified {n_correct} of {N_PEOPLE} people correctly.",
    )
