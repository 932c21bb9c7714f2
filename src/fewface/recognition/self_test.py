"""The self-test of a face model on `orl-sample`, which also finds the pixel scaling that a network expects.

A model's files can be intact and still fail on a machine, and a network that is given the wrong scaling
fails without any error.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from fewface.detectors.catalog import load_detector
from fewface.detectors.face_search import detect_faces
from fewface.errors import InputError, reraise_as_input_error
from fewface.features.base import INPUTS, Input
from fewface.features.joined import JoinedInput
from fewface.features.network import FaceModelInput, NonFiniteEmbedding
from fewface.files.array_cache import load_cached_arrays, save_arrays
from fewface.imaging.frames import COLOUR_CROP
from fewface.models.catalog import FaceModel
from fewface.models.locations import SelfTestResult, model_cache_folder, models_folder
from fewface.recognition import cohort

N_PEOPLE = 30  # The number of ORL's people that the test uses.
_PASS_SHARE = 0.9  # The share of faces that must be detected, and of people that must be identified.
# A MobileFaceNet that is given wrongly scaled pixels still identifies most of these people, but with a d′ of
# about 2. With the right scaling it has 7, and dlib has 5.
_MIN_D_PRIME = 3
_MARGIN = 40  # The pixels of background around each head, which make it a photo for the detector.
_BACKGROUND_RGB = (70, 90, 130)
# A less usual input format is preferred only if it separates people better by this factor. The right channel
# order gained a MobileFaceNet 2%, and the right scaling about 5% or more.
_CLEAR_GAIN = 1.01


class _Performance(NamedTuple):
    """How well a network does on two photos each of `N_PEOPLE` people."""

    n_correct: int  # The second photos whose best match is their person's first photo.
    d_prime: float  # The distance between the genuine and the impostor scores, in standard deviations.

    @property
    def passed(self) -> bool:
        return self.n_correct >= _PASS_SHARE * N_PEOPLE and self.d_prime >= _MIN_D_PRIME


def self_test_photos() -> np.ndarray:
    """Return RGB photos (2 * N_PEOPLE, height, width, 3): one of each person, and then a second of each."""
    heads = np.concatenate(cohort.portraits()[:2, :N_PEOPLE])
    n_photos, height, width, _ = heads.shape
    photos = np.full((n_photos, height + 2 * _MARGIN, width + 2 * _MARGIN, 3), _BACKGROUND_RGB, np.uint8)
    photos[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = heads
    return photos


def run_self_test(model: FaceModel) -> SelfTestResult:
    """Return whether a model's downloaded files detect faces, and identify people from one photo each."""
    weights, photos = str(model_cache_folder(model)), self_test_photos()
    try:
        with reraise_as_input_error(model.name):
            detector = load_detector(model.detector, Path(), weights)
            n_detected = sum(bool(detect_faces(photo, detector)) for photo in photos)
            passed = n_detected >= _PASS_SHARE * len(photos)
            outcome = f"On orl-sample it found {n_detected} of {len(photos)} faces"
            if model.identifies:
                spec = INPUTS.build({"kind": model.name, "weights": weights})
                assert isinstance(spec, FaceModelInput)
                _, performance = _best_variant(spec, Path(), reuse=False)
                passed &= performance.passed
                outcome += f", and identified {performance.n_correct} of {N_PEOPLE} people correctly"
                if performance.d_prime < _MIN_D_PRIME:
                    outcome += ", with too little margin"
    except InputError as error:
        return SelfTestResult(False, " ".join(str(error).split()))
    return SelfTestResult(passed, f"{outcome}.")


def tested_input(spec: Input, folder: Path) -> Input:
    """Return an input whose face models have passed the self-test, with their open settings filled in.

    Raise `InputError` if one fails. A network is tested only once on each machine.
    """
    if isinstance(spec, JoinedInput):
        return spec.model_copy(update={"inputs": [tested_input(member, folder) for member in spec.inputs]})
    if not (isinstance(spec, FaceModelInput) and spec.self_test):
        return spec
    variant, performance = _best_variant(spec, folder)
    if not performance.passed:
        raise InputError(
            f"The face model {spec.description(folder)} failed its self-test. It identified "
            f"{performance.n_correct} of {N_PEOPLE} people of orl-sample, with genuine and impostor scores "
            f"{performance.d_prime:.1f} standard deviations apart. A working model identifies at least "
            f"{_PASS_SHARE * N_PEOPLE:.0f}, with the scores at least {_MIN_D_PRIME} standard deviations "
            f"apart. {spec.self_test_advice} "
            "To use it as it is, give the input `self_test: false` in a params file."
        )
    return variant.model_copy(update={"self_test": False})


def _best_variant(
    spec: FaceModelInput, folder: Path, reuse: bool = True
) -> tuple[FaceModelInput, _Performance]:
    """Return the best way to fill in an input's open settings, and how it performs.

    The result is cached. With `reuse`, a cached one is returned.
    """
    key = hashlib.sha256(repr([spec.sample_settings(), spec.weights_digest(folder)]).encode()).hexdigest()
    file = models_folder() / "self-tests" / f"{key}.npz"
    if reuse and (cached := load_cached_arrays(file, ["settings", "performance"])):
        found = spec.model_validate(spec.model_dump() | json.loads(str(cached["settings"])))
        return found, _Performance(int(cached["performance"][0]), float(cached["performance"][1]))
    variants, heads = spec.variants(folder), _tinted_heads()
    progress = tqdm(
        variants, "testing the face model, once on this machine", delay=2, leave=False, disable=None
    )
    performances = [_measure(variant, folder, heads) for variant in progress]
    best = 0
    for number, performance in enumerate(performances):
        if performance.d_prime > _CLEAR_GAIN * performances[best].d_prime:
            best = number
    if performances[best].passed:  # A failure may be this machine's, and so may not last.
        with suppress(OSError):  # A read-only home folder only costs the time again.
            settings = json.dumps(variants[best].sample_settings())
            save_arrays(file, {"settings": settings, "performance": performances[best]})
    return variants[best], performances[best]


def _measure(spec: FaceModelInput, folder: Path, heads: np.ndarray) -> _Performance:
    try:
        gallery, probes = np.split(spec.extractor(folder)(heads), 2)
    except NonFiniteEmbedding:  # The wrong scaling can overflow a network.
        return _Performance(0, 0)
    scores = probes @ gallery.T
    is_genuine = np.eye(N_PEOPLE, dtype=bool)
    genuine, impostor = scores[is_genuine], scores[~is_genuine]
    spread = np.sqrt((genuine.var() + impostor.var()) / 2)
    n_correct = np.sum(scores.argmax(axis=1) == np.arange(N_PEOPLE))
    return _Performance(int(n_correct), float((genuine.mean() - impostor.mean()) / max(spread, 1e-6)))


def _tinted_heads() -> np.ndarray:
    """Return aligned heads in the order of `self_test_photos`. A tint of skin reveals the channel order."""
    photos = cohort.with_skin_tint(np.concatenate(cohort.portraits()[:2, :N_PEOPLE]))
    all_eyes = np.concatenate(cohort.portrait_eyes()[:2, :N_PEOPLE])
    return np.stack([COLOUR_CROP.align(rgb, *eyes) for rgb, eyes in zip(photos, all_eyes, strict=True)])
