"""Enroll a gallery on each repeat of a split, at a method's selected setting, and identify the probes.

This runs the same `Recognizer` and `calibrate` as `fewface enroll`, so it measures what a gallery delivers.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from fewface.evaluation.final_selection import selected_setting
from fewface.evaluation.identification.probe_batch import BLOCK
from fewface.evaluation.splits.roles import Role, probes_of
from fewface.features.network import Network
from fewface.pipeline.cache.tracing import recording
from fewface.pipeline.job import Job
from fewface.pipeline.specs import DeploySetting, DeploySpec, Output
from fewface.pipeline.steps.fetch import fetched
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
    """Save each repeat's threshold, and each probe's `answer` under each occluder: -1 if it is rejected."""
    spec = job.spec
    cases = [load_case(job.store, case, spec.seed, {}, Counter()) for case in spec.cases]
    swept = selected_setting(spec.method, cases)
    setting = next((setting for setting in spec.settings if setting.swept == swept), None)
    arrays.save(out, setting=json.dumps(swept))
    if setting is None or not all(case.sweeps[spec.method].has_confidence for case in cases):
        return  # No gallery can be made of vectors, or with a method that gives no scores.
    weights = setting.input.weights_digest(spec.folder)
    recognizer = Recognizer(spec.method, setting.recipe, setting.input, spec.folder, spec.seed, weights)
    # The cohort is loaded first, so that its files are not recorded as read by a user's method.
    cohort_faces("grey", n_faces=1)
    for part in recognizer.parts:
        if isinstance(part.input, Network):
            part.cohort()

    roles, person = (arrays.load(job.path(spec.split), name) for name in ("roles", "person"))
    names = [record.person for photos in spec.photos for record in fetched(job.path(photos)).records]
    found = arrays.load(job.path(spec.faces[0]), "found")
    if not ((roles[:, : len(found)] == Role.GALLERY) & found).any(axis=1).all():
        return  # Nobody could be enrolled, since no face was found.
    answers: list[list[int]] = [[] for _ in setting.probes]
    thresholds = []
    with recording(job.store, spec.folder, setting.recipe.model_dump(), setting.trace) as recorder:
        for repeat, role in enumerate(roles):
            job.status = f"split {repeat + 1} of {len(roles)}"
            fitted = _enrolled(job, recognizer, setting, role == Role.GALLERY, names)
            number_of = {names[row]: person[row] for row in np.flatnonzero(role == Role.GALLERY)}
            thresholds.append(fitted.threshold)
            people, probes = (
                np.array([number_of[name] for name in fitted.people]),
                np.flatnonzero(probes_of(role)),
            )
            for sources, column in zip(setting.probes, answers, strict=True):
                for start in range(0, len(probes), BLOCK):
                    best = fitted.identify(_samples(job, recognizer, sources, probes[start : start + BLOCK]))
                    column += np.where(best < 0, -1, people[best]).tolist()
        recorder.save(setting.trace)
    arrays.save(out, answer=answers, threshold=thresholds)


def _enrolled(
    job: Job[DeploySpec],
    recognizer: Recognizer,
    setting: DeploySetting,
    in_gallery: np.ndarray,
    names: list[str],
) -> FittedRecognizer:
    """Return the calibrated gallery. As in `fewface enroll`, a photo without a face is left out."""
    samples, enrolled, start = [], [], 0
    for faces, sources in zip(job.spec.faces, setting.gallery, strict=True):
        found = arrays.load(job.path(faces), "found")
        rows = np.flatnonzero(in_gallery[start : start + len(found)] & found)
        samples.append(_samples(job, recognizer, sources, rows))
        enrolled += [names[start + row] for row in rows]
        start += len(found)
    fitted = recognizer.fit(np.concatenate(samples), enrolled)
    try:
        return calibrate(
            fitted, job.spec.rate, uncropped=arrays.load(job.path(job.spec.faces[0]), "crop") != "detect"
        )
    except UnsuitableMethod:  # A gallery would refuse the method, and so identify nobody.
        return fitted


def _samples(
    job: Job[DeploySpec], recognizer: Recognizer, sources: list[Output], rows: np.ndarray
) -> Samples:
    parts = zip(recognizer.parts, sources, strict=True)
    return join_parts(
        [
            arrays.load(job.path(source), "rows" if part.input.costly else "images")[rows]
            for part, source in parts
        ]
    )
