"""Rule `deploy`: enroll a gallery on each repeat at a method's selected setting, and identify the probes.

This runs the same `Recognizer` and `calibrate` as `fewface enroll`, so it measures what a gallery delivers.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from fewface.evaluation.final_selection import selected_setting
from fewface.evaluation.identification.probe_batch import PHOTOS_PER_BLOCK
from fewface.evaluation.splits.roles import Role, mark_probes
from fewface.features.network import FaceModelInput
from fewface.files.array_cache import save_arrays
from fewface.pipeline.cache.code_digest import require_unedited_code
from fewface.pipeline.cache.tracing.recorder import recording
from fewface.pipeline.job import Job
from fewface.pipeline.specs import DeploySetting, DeploySpec, Output
from fewface.pipeline.steps.fetch import load_listing
from fewface.pipeline.steps.shared import arrays
from fewface.pipeline.steps.shared.cases import load_case
from fewface.recognition.calibration import calibrate
from fewface.recognition.cohort import cohort_faces
from fewface.recognition.recognizer import (
    FittedRecognizer,
    Recognizer,
    Samples,
    UnsuitableMethod,
    join_parts,
)


def run(job: Job[DeploySpec], out: Path) -> None:
    """Store the result in ``work/results/`` unless it is there. Nothing goes into `out`."""
    if not job.store.has_result(job.key):
        result = _measure(job)
        require_unedited_code(job.store)
        save_arrays(job.store.result_file(job.key), result, compress=True)


def _measure(job: Job[DeploySpec]) -> dict[str, Any]:
    """Return the selected `setting` as JSON and, if galleries can be enrolled with it, two more arrays.

    `threshold` has one value per repeat. `answer` has the shape (occlusions, probes of all repeats), and
    holds the number of the person whom the gallery accepts, or -1 if it rejects the probe.
    """
    spec = job.spec
    cases = [load_case(job.store, case, spec.seed, {}, Counter()) for case in spec.cases]
    swept = selected_setting(spec.method, cases)
    result: dict[str, Any] = {"setting": json.dumps(swept)}
    setting = next((setting for setting in spec.settings if setting.swept == swept), None)
    if setting is None or not all(case.sweeps[spec.method].has_confidence for case in cases):
        return result  # No gallery can be made of vectors, or with a method that gives no scores.
    weights = setting.input.weights_digest(spec.folder)
    recognizer = Recognizer(spec.method, setting.recipe, setting.input, spec.folder, spec.seed, weights)
    _preload_cohort(recognizer)

    roles, person = arrays.load_each(job.path(spec.split), "roles", "person")
    names = [record.person for photos in spec.photos for record in load_listing(job.path(photos)).records]
    has_face = arrays.load(job.path(spec.faces[0]), "has_face")
    can_enroll = (roles[:, : len(has_face)] == Role.GALLERY) & has_face
    if not can_enroll.any(axis=1).all():
        return result  # In some repeat, no gallery photo shows a face.
    answers: list[list[int]] = [[] for _ in setting.probes]
    thresholds = []
    with recording(job.store, spec.folder, setting.trace) as recorder:
        for repeat, role in enumerate(roles):
            job.status = f"split {repeat + 1} of {len(roles)}"
            fitted = _enroll(job, recognizer, setting, role == Role.GALLERY, names)
            thresholds.append(fitted.threshold)
            number_of = {names[photo]: person[photo] for photo in np.flatnonzero(role == Role.GALLERY)}
            people = np.array([number_of[name] for name in fitted.people])
            probes = np.flatnonzero(mark_probes(role))
            for sample_jobs, occlusion_answers in zip(setting.probes, answers, strict=True):
                for start in range(0, len(probes), PHOTOS_PER_BLOCK):
                    samples = _load_samples(
                        job, recognizer, sample_jobs, probes[start : start + PHOTOS_PER_BLOCK]
                    )
                    best = fitted.identify(samples)
                    occlusion_answers += np.where(best < 0, -1, people[best]).tolist()
        recorder.save(setting.trace)
    return result | {"answer": answers, "threshold": thresholds}


def _preload_cohort(recognizer: Recognizer) -> None:
    """Load the cohort before tracing starts, so that its files stay out of a user's method's trace."""
    cohort_faces("grey", n_faces=1)
    for part in recognizer.parts:
        if isinstance(part.input, FaceModelInput):
            part.cohort()


def _enroll(
    job: Job[DeploySpec],
    recognizer: Recognizer,
    setting: DeploySetting,
    in_gallery: np.ndarray,
    names: list[str],
) -> FittedRecognizer:
    """Return the calibrated gallery. As in `fewface enroll`, a photo without a face is left out.

    `in_gallery` and `names` cover the dataset's photos, followed by those of any distractors.
    """
    samples, enrolled_names = [], []
    start = 0
    for faces, sample_jobs in zip(job.spec.faces, setting.gallery, strict=True):
        has_face = arrays.load(job.path(faces), "has_face")
        photos = np.flatnonzero(in_gallery[start : start + len(has_face)] & has_face)
        samples.append(_load_samples(job, recognizer, sample_jobs, photos))
        enrolled_names += [names[start + photo] for photo in photos]
        start += len(has_face)
    fitted = recognizer.fit(np.concatenate(samples), enrolled_names)
    uncropped = arrays.load(job.path(job.spec.faces[0]), "crop") != "detect"
    try:
        return calibrate(fitted, job.spec.false_positive_rate, uncropped=uncropped)
    except UnsuitableMethod:  # A gallery would refuse the method, and so identify nobody.
        return fitted


def _load_samples(
    job: Job[DeploySpec], recognizer: Recognizer, sample_jobs: list[Output], photos: np.ndarray
) -> Samples:
    """Return some photos' samples, given the job that holds them for each part of the recognizer."""
    parts = [
        arrays.load(job.path(output), "rows" if part.input.is_expensive else "images")[photos]
        for part, output in zip(recognizer.parts, sample_jobs, strict=True)
    ]
    return join_parts(parts)
