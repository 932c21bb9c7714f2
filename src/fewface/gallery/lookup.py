"""Answering for new photos."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from fewface.detectors.framing import decide, frame
from fewface.detectors.haar import detect
from fewface.errors import InputError
from fewface.gallery.calibration import calibrate, check_score, numbered, threshold_of
from fewface.gallery.editing import require_same_model
from fewface.gallery.gallery import Gallery
from fewface.imaging.decode import UnreadableImage, read_image

N_RUNNERS_UP = 3


def identify(gallery: Gallery, images: list[str], closed_set: bool = False) -> list[dict[str, Any]]:
    """For each image file: its `label`, None for a stranger, the `score`, and the other likely people."""
    identifier, people = gallery.identifier, gallery.people
    require_same_model(identifier)
    faces, found = _read_faces(images, identifier.input.costly)
    fitted = identifier.fit(gallery.samples, numbered(gallery.labels))
    now = check_score(identifier, fitted, gallery.samples)
    if not math.isclose(now, gallery.check_score, rel_tol=1e-3, abs_tol=1e-6):  # the method has been edited
        gallery = calibrate(identifier, gallery.labels, gallery.samples, gallery.rate)
    threshold = None if closed_set else threshold_of(gallery)
    answers = identifier.answer(fitted, identifier.samples(faces))
    assert answers.confidence is not None
    results = []
    for i, image in enumerate(images):
        score, best = float(answers.confidence[i]), int(answers.label[i])
        named = found[i] and (threshold is None or score > threshold)
        ranked = [(best, score)]
        if answers.scores is not None:
            order = np.argsort(-answers.scores[i], kind="stable")
            ranked += [(int(who), float(answers.scores[i, who])) for who in order if who != best]
        others = ranked[int(named) :][:N_RUNNERS_UP] if found[i] else []
        results.append(
            {
                "image": image,
                "label": people[best] if named else None,
                "score": score,
                "threshold": threshold,
                "face_found": found[i],
                "runners_up": [{"label": people[who], "score": value} for who, value in others],
            }
        )
    return results


def _read_faces(images: list[str], colour: bool) -> tuple[np.ndarray, list[bool]]:
    faces, found, problems = [], [], []
    for image in images:
        try:
            rgb = read_image(Path(image).read_bytes())
            face = frame(rgb, decide([rgb], detect).crop, detect, colour)
        except (UnreadableImage, OSError) as error:
            problems.append(f"  {image}: {error.strerror if isinstance(error, OSError) else error.problem}")
        else:
            faces.append(face.colour if colour else face.grey)
            found.append(bool(face.found))
    if problems:
        raise InputError("\n".join(["These images cannot be read:", *problems]))
    return np.stack(faces), found
