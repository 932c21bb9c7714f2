"""The self-test of a face model on `orl-sample`, since a file can be sound and still fail on a machine."""

from pathlib import Path

import numpy as np

from fewface.detectors.alignment import frame
from fewface.detectors.catalog import load_detector
from fewface.errors import InputError, blamed_on
from fewface.features.base import INPUTS
from fewface.models.catalog import FaceModel
from fewface.models.locations import Check, cache_of
from fewface.recognition.cohort import portraits

N_PEOPLE, _NEEDED = 30, 0.9
_MARGIN, _BACKGROUND = 40, (70, 90, 130)


def photos_to_check() -> np.ndarray:
    """A first photo of each person and then a second, each with room around the head."""
    heads = np.concatenate(portraits()[:2, :N_PEOPLE])
    photos = np.full(
        (len(heads), heads.shape[1] + 2 * _MARGIN, heads.shape[2] + 2 * _MARGIN, 3), _BACKGROUND, np.uint8
    )
    photos[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = heads
    return photos


def run_self_test(model: FaceModel) -> Check:
    """The files in the cache must find nine faces in ten, and name nine people in ten from one photo."""
    weights = str(cache_of(model))
    try:
        with blamed_on(model.name):
            detector = load_detector(model.detector, Path(), weights)
            faces = [frame(photo, "detect", detector) for photo in photos_to_check()]
            extract = INPUTS.build({"kind": model.name, "weights": weights}).extractor(Path())
            gallery, probes = np.split(extract(np.stack([face.colour for face in faces])), 2)
    except InputError as error:
        return Check(False, " ".join(str(error).split()))
    found = sum(face.found for face in faces)
    right = np.sum((probes @ gallery.T).argmax(axis=1) == np.arange(N_PEOPLE))
    return Check(
        bool(found >= _NEEDED * len(faces) and right >= _NEEDED * N_PEOPLE),
        f"On orl-sample it found {found} of {len(faces)} faces, and named {right} of {N_PEOPLE} people.",
    )
